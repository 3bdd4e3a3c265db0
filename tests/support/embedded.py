"""Runs the demo's broker until standard input closes, and prints its URL."""

import asyncio
import sys

from amqtt.broker import Broker

from pipeline.demo.broker import start_broker

serve_client = Broker._client_message_loop


async def serve_client_to_the_end(broker, session, handler):
    """amqtt drops what it has acknowledged and not yet passed on when a publisher leaves, as tests do."""
    wait_disconnect = handler.wait_disconnect

    async def wait_until_passed_on():
        result = await wait_disconnect()
        while not session.delivered_message_queue.empty():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.01)
        return result

    handler.wait_disconnect = wait_until_passed_on
    await serve_client(broker, session, handler)


if __name__ == "__main__":
    Broker._client_message_loop = serve_client_to_the_end
    print(start_broker(), flush=True)
    sys.stdin.read()
