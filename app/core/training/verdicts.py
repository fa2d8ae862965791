"""What a model knows against itself."""

from app.contracts.notices import CANNOT_RANK, NOT_VALIDATED, Notice
from app.contracts.summaries import Validation
from app.core.mixed.animal_model import AnimalModel
from app.core.mixed.multi_trait import MultiTrait

LOW_HERITABILITY, HIGH_HERITABILITY = 0.03, 0.9


def verdicts(model: AnimalModel, validation: Validation | None) -> list[Notice]:
    h2 = model.heritability
    notices = []
    # Large random effects lower h² and leave the ranking unharmed, so it must be low net of them too.
    if max(h2, model.heritability_of_means) < LOW_HERITABILITY and h2 < 3 * model.heritability_se:
        text = f"The heritability is {h2:.3f}: this model cannot rank animals. Do not select on its GEBVs."
        notices.append(Notice.for_all(CANNOT_RANK, text))
    elif validation is None:
        text = "This model was trained without validation, so its accuracy is unknown."
        notices.append(Notice.for_all(NOT_VALIDATED, text))
    elif validation.judged.interval[0] <= 0:
        where = " within populations" if validation.within_populations else ""
        text = (
            f"The validation correlation{where}, {validation.judged.correlation:.2f}, cannot be told from 0: nothing "
            "shows that this model can rank animals."
        )
        notices.append(Notice.for_all(CANNOT_RANK, text))
    if validation and validation.within_populations:
        notices.append(_populations(validation))
    if h2 > HIGH_HERITABILITY:
        text = (
            f"The heritability is {h2:.2f}, so the trait looks like EBVs rather than records. Deregress them first, or "
            "accuracy and reliability will be overstated."
        )
        notices.append(Notice.for_all("looks_like_ebvs", text))
    for column in model.confounded:
        text = (
            f"The effect {column!r} is confounded with the mean or with other effects. GEBVs are unharmed, but their "
            "separate estimates mean nothing."
        )
        notices.append(Notice("confounded", text))
    return notices + model.solution.notices


def about_helpers(joint: MultiTrait) -> list[Notice]:
    texts = [
        f"The helper trait {name!r} shows no heritability, so its genetic correlation with the trait means nothing."
        for name in joint.without_heritability
    ]
    return [Notice("helper_not_heritable", text) for text in texts]


def _populations(validation: Validation) -> Notice:
    assert validation.within_populations
    sizes = validation.within_populations.populations
    text = (
        f"The recorded animals fall into {len(sizes)} distinct populations, such as breeds. Validation gave r = "
        f"{validation.judged.correlation:.2f} within them, which is what to expect in choosing among animals of one, "
        f"and {validation.correlation:.2f} over all."
    )
    return Notice("distinct_populations", text)
