"""What training and studies report. Stored as JSON, and shown by the API under the same names."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from app.contracts.imputation import ChipAccuracy
from app.contracts.notices import CANNOT_RANK, Notice

T = TypeVar("T")

# A field that is left out of the JSON where it does not apply.
Omissible = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
Interval = tuple[float, float]  # 95%.
Predicts = Literal["additive", "total_genetic"]
Better = Literal["higher", "lower"]
Matrix = list[list[float]]
Variance = Annotated[float, Field(gt=0, lt=1e30)]

RIVAL_NAMES = {
    "gblup": "GBLUP",
    "base": "its base learner",
    "teacher": "its teacher",
    "without_helpers": "itself without helpers",
}


class Accuracy(BaseModel):
    """How held-out records compare with their predictions."""

    correlation: float
    interval: Interval
    mse: float
    mse_interval: Interval
    slope: float
    slope_interval: Interval


class Rival(Accuracy):
    """Another method on the same folds. `gain` is the model's r less this one's, paired animal by animal."""

    gain: float
    gain_interval: Interval


class FoldAccuracy(Accuracy):
    fold: str
    animals: int
    gblup: Accuracy
    base: Omissible[Accuracy] = None
    teacher: Omissible[Accuracy] = None
    without_helpers: Omissible[Accuracy] = None


class Compared(Accuracy):
    """A model's accuracy beside its rivals'."""

    gblup: Rival
    base: Omissible[Rival] = None
    teacher: Omissible[Rival] = None
    without_helpers: Omissible[Rival] = None

    @property
    def rivals(self) -> dict[str, Rival]:
        return {name: value for name, value in self if isinstance(value, Rival)}


class WithinPopulations(Compared):
    """The same once records and predictions are taken as deviations from their own population's mean."""

    populations: list[int] = Field(description="The number of recorded animals in each.")


class LinearRegression(BaseModel):
    """The LR method: the tested animals' GEBVs from the early records, against those from all."""

    bias: float = Field(description="The mean of the early less the later, in the trait's units. Ideally 0.")
    bias_in_genetic_sd: float
    dispersion: float = Field(description="The slope of the later on the early. Under 1, the early are too spread.")
    correlation: float = Field(description="Estimates the early accuracy as a share of the later.")
    animals: int


class Validation(Compared):
    scheme: str
    column: Omissible[str] = None
    cutoff: Omissible[str] = None
    folds: list[FoldAccuracy]
    within_populations: Omissible[WithinPopulations] = None
    lr: Omissible[LinearRegression] = None

    @property
    def judged(self) -> Compared:
        """What verdicts rest on: telling breeds apart is no help in choosing within one."""
        return self.within_populations or self


class AnimalCounts(BaseModel):
    phenotyped: int
    unphenotyped: int
    excluded: int
    genotyped: Omissible[int] = None  # With a pedigree.


class Covariances(BaseModel):
    """Each term's matrix over the trait and then its helpers, with zeros for a trait that lacks the term."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    genetic: Matrix
    random: dict[str, Matrix] = {}
    permanent_environment: Matrix | None = None
    residual: Matrix


class Variances(BaseModel):
    """In the trait's units squared. `residual` is that of a record of weight 1."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    genetic: Variance
    random: dict[str, Variance] = Field({}, description="By the column of each random effect.")
    permanent_environment: Variance | None = None
    residual: Variance
    with_helpers: Omissible[Covariances] = None


class EffectEstimate(BaseModel):
    column: str
    kind: Literal["fixed", "covariate", "random"]
    level: str | None
    records: int
    estimate: float


class GroupEstimate(BaseModel):
    """The mean GEBV of a breed's animals that have no known parent."""

    breed: str | None
    animals: int
    estimate: float


class PedigreeSummary(BaseModel):
    animals: int
    mean_inbreeding: float
    polygenic_share: float | None = Field(description="Null without genotypes.")
    groups: int = Field(description="Of unknown parents.")
    breeds: list[GroupEstimate]


class ModelSummary(BaseModel):
    trait: str
    method: str
    predicts: Predicts
    better: Better | None
    animals: AnimalCounts
    records: int
    markers: int
    chips_joined_on: str | None
    imputation: list[ChipAccuracy] = Field([], description="For each chip whose training animals were imputed.")
    qc: dict[str, Any] = Field(description="The limits, and what they removed by reason.")
    heritability: float
    heritability_se: float
    variances: Variances
    pedigree: Omissible[PedigreeSummary] = None
    base: Omissible[str] = None  # As in "born 2016, sex F", if zero is not the mean of the animals with records.
    effects: list[EffectEstimate]
    reliability_method: Literal["exact", "approximate"]
    validation: Validation | None
    details: dict[str, Any] = Field(description="What the method chose.")
    notices: list[Notice]

    @property
    def rivals(self) -> dict[str, Rival]:
        """What the model is judged against, by the keys of `RIVAL_NAMES`. GBLUP is no rival to itself."""
        rivals = self.validation.judged.rivals if self.validation else {}
        if rivals and (self.method == "gblup" or not self.markers) and rivals["gblup"].gain == 0:
            del rivals["gblup"]
        return rivals

    def rival_name(self, key: str) -> str:
        """Without genotypes, the yardstick that is stored as `gblup` is no GBLUP."""
        return "plain pedigree BLUP" if key == "gblup" and not self.markers else RIVAL_NAMES[key]

    @property
    def genetic_sd(self) -> float:
        return self.variances.genetic**0.5

    @property
    def cannot_rank(self) -> bool:
        return any(notice.code == CANNOT_RANK for notice in self.notices)


class StudyRow(BaseModel):
    """A method, a size or a cell of a grid. Each figure has its 95% interval; the last two are paired differences."""

    method: Omissible[str] = None
    predicts: Omissible[Predicts] = None
    size: Omissible[int] = None
    pseudo_labelled: Omissible[int] = None
    ratio: Omissible[float] = None
    correlation: float
    correlation_low: float
    correlation_high: float
    mse: float
    mse_low: float
    mse_high: float
    slope: float
    slope_low: float
    slope_high: float
    gain: float
    gain_low: float
    gain_high: float
    mse_change: float
    mse_change_low: float
    mse_change_high: float
    gblup_correlation: Omissible[float] = None
    gblup_mse: Omissible[float] = None
    base_correlation: Omissible[float] = None
    base_mse: Omissible[float] = None


class BestRatio(StudyRow):
    """The best cell of one size, and the range of the ratios that cannot be told from it."""

    ratio_low: float
    ratio_high: float


class Growth(BaseModel):
    """The change in r from about half the largest size to the largest, paired on the same test animals."""

    smaller: int
    larger: int
    change: float
    interval: Interval


class StudyCounts(BaseModel):
    phenotyped: int
    tested: int


class StudySummary(BaseModel):
    trait: str
    animals: StudyCounts
    markers: int
    results: list[StudyRow]
    growth: Omissible[Growth] = None  # Of a learning curve.
    base: Omissible[str] = None  # Of a self-training study,
    best: Omissible[list[BestRatio]] = None  # with one for each size.
    notices: list[Notice]
