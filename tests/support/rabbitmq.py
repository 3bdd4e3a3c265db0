"""A real RabbitMQ with its MQTT plugin, on loopback."""

import os
import signal
import subprocess
from pathlib import Path

from tests.support.machine import free_port, is_listening, program, wait_for


class RabbitMq:
    """Stock MQTT settings. Like `Mosquitto`, it has a `port` and a `url`."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._folder = folder
        self._processes = []

    def __enter__(self):
        folder, programs = self._folder, Path(program("rabbitmq-server")).parent
        (folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        environment = os.environ | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
        }
        options = {"env": environment, "stderr": subprocess.STDOUT, "start_new_session": True}
        with (folder / "output.log").open("w") as log:
            # Erlang would otherwise start its name server as a daemon, which outlives the test.
            for name in ("epmd", "rabbitmq-server"):
                self._processes.append(subprocess.Popen([name], stdout=log, **options))
        server = self._processes[-1]
        try:
            wait_for(lambda: server.poll() is not None or is_listening(self.port), "RabbitMQ", 200)
            assert server.poll() is None, (folder / "output.log").read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
