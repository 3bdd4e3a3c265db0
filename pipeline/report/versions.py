"""Each deployment of a model, scored beside the one before it. A rollback is a deployment of its own."""

from collections.abc import Iterator, Sequence
from itertools import product

from pipeline.core.clock import format_time
from pipeline.core.work import Work
from pipeline.engine import Deployment, Engine, Report, Table
from pipeline.report.query import ScoredDeployment, ScoreQuery, longest_lead
from pipeline.report.rows import Row, plain_score

COMPARED = ("mae", "bias", "rmse", "skill")


def score_deployments(
    engine: Engine, query: ScoreQuery, most: int | None = None, versions: Sequence[ScoredDeployment] = ()
) -> Work[list[ScoredDeployment]]:
    """For each model, those with points due in the period, or the last `most` of them. Oldest first.

    `versions` is what the query's `stream` returned. A version that ran only once is not scored again.
    """
    scored: list[ScoredDeployment] = []
    summaries: dict[tuple[str, Deployment], Table] = {}

    def take(deployment: Deployment, report: Report) -> None:
        summaries[report.model, deployment] = report.fleet

    for model in query.model_names(engine):
        lead = longest_lead(engine, model)
        deployments = [
            one
            for one in engine.deployments(model)
            if one.first_issued < query.end and one.last_issued + lead > query.start
        ][-(most or 0) :]
        for one, whole in product(deployments, versions):
            version, first, last = whole.deployment
            is_same_version = (whole.model, version) == (model, one.version)
            if is_same_version and one.first_issued <= first <= last <= one.last_issued:
                summaries[model, one] = whole.summary
        yield from query.by_deployment(
            engine, model, [one for one in deployments if (model, one) not in summaries], take
        )
        scored += [
            ScoredDeployment(model, one, summaries[model, one])
            for one in deployments
            if (model, one) in summaries
        ]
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
