"""The job file's models. Nothing heavy is imported here, so that light commands start at once."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from foldcast.jobfields import Cron, Duration, JobName, Moment, Names, RecipeName, Share, Zone, one_or_more

Booster = Literal["lightgbm", "xgboost", "catboost"]
BOOSTERS: tuple[Booster, ...] = ("lightgbm", "xgboost", "catboost")
Finding = Literal["drift", "decay"]
FoldKind = Literal["purged", "walk_forward", "grouped", "stratified", "shuffled"]


def without_secrets(path: str) -> str:
    """A URL without its user, password and query. Any other path as it is."""
    if "://" not in path:
        return path
    parts = urlsplit(path)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Section(BaseModel):
    """A part of the job file: frozen, and closed to unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Schedule(Section):
    retrain: Cron | None = None
    """When to retrain."""
    predict: Cron | None = None
    """When to score and publish new rows."""
    validation: Cron | None = Field(None, alias="validate")
    """When to validate without training."""
    monitor: Cron | None = None
    """When to score the ledger and look for drift."""
    timezone: Zone = "UTC"
    """The zone that the schedules are in."""


class Exchange(Section):
    name: str
    """The exchange's ccxt id, such as binance."""
    symbols: Names = Field(min_length=1)
    """Markets in ccxt's spelling, such as BTC/USDT."""
    interval: str = "1m"
    """The length of a bar in ccxt's spelling."""
    start: datetime | date
    """The first bar to download, in UTC."""
    config: dict[str, Any] = {}
    """Passed to ccxt's client as it stands."""


class Reading(Section):
    timezone: Zone = "UTC"
    """The zone of times that are written without one."""
    day_first: bool | None = None
    """Whether 01/02/2024 is 1 February. Needed only where the file leaves it open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the file leaves it open."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    sheet: str | None = None
    """The sheet of a workbook to read."""


class Folds(Section):
    kind: FoldKind | None = None
    """How rows are split. The recipe chooses by default."""
    k: int | None = Field(None, ge=2, le=50)
    """The number of folds. Usually 5."""
    embargo: int | None = Field(None, ge=0)
    """Time steps after a validation block that are kept out of its training rows."""
    period: Duration | None = None
    """Walk-forward: the length of a validation block on the calendar."""


class Params(Section):
    """Stated once, and mapped to each library. The recipe fills in what is left out."""

    rounds: int | None = Field(None, ge=1)
    """Boosting rounds; with patience, the most."""
    learning_rate: float | None = Field(None, gt=0, le=2)
    """The step size."""
    depth: int | None = Field(None, ge=1, le=16)
    """The greatest depth of a tree."""
    leaves: int | None = Field(None, ge=2)
    """The most leaves in a tree (LightGBM and XGBoost)."""
    leaf_rows: int | None = Field(None, ge=1)
    """The fewest rows in a leaf (LightGBM and XGBoost)."""
    row_share: Share | None = None
    """The share of rows that a tree sees."""
    column_share: Share | None = None
    """The share of features that a tree sees."""
    l1: float | None = Field(None, ge=0)
    """The L1 penalty on leaf values (LightGBM and XGBoost)."""
    l2: float | None = Field(None, ge=0)
    """The L2 penalty on leaf values."""
    bins: int | None = Field(None, ge=2, le=255)
    """The most histogram bins for a feature."""
    patience: int | None = Field(None, ge=0)
    """Stop after this many rounds without gain on rows held out of the training fold. 0 never stops."""


class CustomFeature(Section):
    function: str = Field(pattern=r"^[\w.]+:\w+$")
    """module:function, importable or beside the job file."""
    lookback: int = Field(ge=0)
    """How many time steps before a row the function reads."""


class Features(Section):
    include: Names = []
    """Keep only features that match one of these names or patterns."""
    exclude: Names = []
    """Drop features that match one of these names or patterns."""
    custom: list[CustomFeature] = []
    """Your own feature functions."""
    accept: Names = []
    """Features that may track the target almost perfectly without stopping the run."""


class Tolerance(Section):
    rows: int = Field(5, ge=0)
    """This many bad rows are always tolerated."""
    share: float = Field(0.01, ge=0, le=1)
    """This share of bad rows is always tolerated."""

    def allowed(self, total: int) -> int:
        return max(self.rows, int(self.share * total))


class CustomExpectation(Section):
    type: str
    """A Great Expectations type, such as expect_column_values_to_be_between."""
    kwargs: dict[str, Any] = {}
    """Its arguments."""
    action: Literal["quarantine", "refuse", "note"] | None = None
    """What a failure does. By default a row expectation quarantines, and any other refuses."""


class Validation(Section):
    tolerance: Tolerance = Tolerance()
    """Bad rows allowed, among all rows and again among the new ones."""
    min_rows: int | None = Field(None, ge=1)
    """The fewest good rows to train on. The recipe chooses by default."""
    max_age: Duration | None = None
    """Refuse a feed whose newest row is older than this."""
    actions: dict[str, Literal["refuse", "note"]] = {}
    """What a failure of a built-in feed check does, by the check's name."""
    expectations: list[CustomExpectation] = []
    """Your own expectations."""


class Monitor(Section):
    retrain_on: Annotated[list[Finding], one_or_more(Finding)] = []
    """Findings that start a retrain."""
    cooldown: Duration = timedelta(hours=24)
    """The least time between two such retrains."""


class Notify(Section):
    block: str | None = None
    """A saved Prefect notification block, as type/name."""
    webhook: str | None = Field(None, pattern=r"^https?://")
    """A URL that is sent each notice as JSON."""


class Tune(Section):
    grid: dict[str, list[Any]] = {}
    """Values to try in every combination, in place of a search, by parameter or model.parameter."""


class Compare(Section):
    models: Names = []
    """Further models to put on the leaderboard."""
    variants: dict[str, dict[str, Any]] = {}
    """Named overrides of this job."""
    fee: float = Field(0.0004, ge=0)
    """The cost of trading, as a share of the amount traded."""


class Job(Section):
    """One forecasting job. `load_job` makes its paths absolute."""

    name: JobName
    """Names the job's store, deployments and artifacts."""
    recipe: RecipeName
    """The kind of forecast."""
    data: Names = []
    """A file, a folder, a glob or a URL, or a list of them."""
    simulated: bool = False
    """Label every report as made from simulated data."""
    exchange: Exchange | None = None
    """Download bars from an exchange, in place of data."""
    assets: str | None = None
    """crypto: a file of asset weights and names."""
    labels: str | None = None
    """Labels in a second file, joined on the ID column."""
    target: str | None = None
    """tabular: the label column."""
    categorical: Names = []
    """tabular: number columns that are really codes."""
    columns: dict[str, Annotated[str, WithJsonSchema({"type": ["string", "integer"]})]] = {}
    """The recipe's name for a column, mapped to the name in your files."""
    reading: Reading = Reading()
    """What a file cannot say about itself."""
    options: dict[str, Any] = {}
    """The recipe's own settings."""
    publish: str | None = None
    """The folder that scheduled predictions go to. The job's store by default."""
    schedule: Schedule = Schedule()
    """Cron schedules for foldcast serve."""
    validation: Validation = Validation()
    """Tolerances and further expectations."""
    train_until: Moment = None
    """Use nothing after this time (UTC), not even inside a label. A date includes the whole day."""
    features: Features = Features()
    """Which features are used."""
    folds: Folds = Folds()
    """How the score is cross-validated."""
    models: Annotated[list[Booster], Field(min_length=1), one_or_more(Booster)] = list(BOOSTERS)
    """The boosters to train."""
    params: Params = Params()
    """Parameters for all three boosters."""
    native: dict[Booster, dict[str, Any]] = {}
    """Parameters for one library, in its own words. They win over params."""
    blend: Literal["auto", "mean", "weights"] = "auto"
    """The plain mean, fitted weights, or whichever does better on folds that did not fit it."""
    per_series: bool = False
    """Train one model for each asset or product, in place of one for all."""
    neutralise: float = Field(0, ge=0, le=1)
    """The proportion of the forecast's linear exposure to the features to take out."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds folds, models and intervals."""
    cores: int | None = Field(None, ge=1)
    """The most cores to use."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where XGBoost and CatBoost train."""
    cluster: str | None = None
    """Run fits on Dask: local, or a scheduler's address."""
    keep_versions: int = Field(10, ge=1)
    """How many versions to keep, besides the champion and its predecessor."""
    monitor: Monitor = Monitor()
    """What drift or decay sets off."""
    notify: Notify = Notify()
    """Where notices go."""
    tune: Tune = Tune()
    """Settings for foldcast tune."""
    compare: Compare = Compare()
    """Settings for foldcast compare."""
    file: Path | None = Field(None, exclude=True)
    """Where the job was loaded from; not a key of the file."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.data) == bool(self.exchange):
            raise ValueError("give exactly one of data (your files) and exchange")
        if "://" in (self.publish or ""):
            raise ValueError("publish must be a local or mounted folder, not a URL")
        if len(set(self.models)) < len(self.models):
            raise ValueError("models names a booster twice; list each once")
        return self

    @property
    def source(self) -> str:
        """What to call the job in an error."""
        return str(self.file or f"job {self.name}")

    @property
    def origin(self) -> str:
        """What to call the job's data in an error."""
        return ", ".join(map(without_secrets, self.data)) or self.source
