"""Each deployment of a model, scored beside the one before it. A rollback is a deployment of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline.core.clock import format_time
from pipeline.core.work import Work
from pipeline.engine import Deployment, Engine, Report, Table
from pipeline.report.query import ScoreQuery, longest_lead
from pipeline.report.rows import Row, plain_score

COMPARED = ("mae", "bias", "rmse", "skill")


@dataclass(frozen=True)
class ScoredDeployment:
    model: str
    deployment: Deployment
    summary: Table
    """Of the fleet, over the points that it issued and that are due in the period."""


def score_deployments(
    engine: Engine, query: ScoreQuery, most: int | None = None
) -> Work[list[ScoredDeployment]]:
    """For each model, those with points due in the period, or the last `most` of them. Oldest first."""
    scored: list[ScoredDeployment] = []

    def take(deployment: Deployment, report: Report) -> None:
        scored.append(ScoredDeployment(report.model, deployment, report.fleet))

    for model in query.model_names(engine):
        lead = longest_lead(engine, model)
        deployments = [
            one
            for one in engine.deployments(model)
            if one.first_issued < query.end and one.last_issued + lead > query.start
        ]
        yield from query.by_deployment(engine, model, deployments[-most:] if most else deployments, take)
    return scored


def deployment_rows(scored: Sequence[ScoredDeployment], variables: Sequence[str]) -> Iterator[Row]:
    """A row for each deployment and variable. A change is from the row before, of that model and variable."""
    latest: dict[tuple[str, str], Row] = {}
    for one in scored:
        for number, variable in enumerate(variables):
            if not one.summary.scores["due"][number, 0]:
                continue
            before = latest.get((one.model, variable), {})
            row: Row = {
                "model": one.model,
                "version": one.deployment.version,
                "first_issued": format_time(one.deployment.first_issued),
                "last_issued": format_time(one.deployment.last_issued),
                "variable": variable,
                "previous_version": before.get("version"),
            }
            for name in ("due", "pairs", *COMPARED):
                row[name] = plain_score(name, one.summary.scores[name][number, 0])
            for name in COMPARED:
                is_defined = row[name] is not None and before.get(name) is not None
                row[f"{name}_change"] = row[name] - before[name] if is_defined else None
            latest[one.model, variable] = row
            yield row
