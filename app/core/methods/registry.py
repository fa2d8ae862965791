"""Every method by its name in the API."""

from app.core.methods.auto import Auto
from app.core.methods.base import Method
from app.core.methods.learners import LEARNERS
from app.core.methods.self_training import SelfTraining
from app.core.methods.stacking import Stacking

METHODS: dict[str, type[Method]] = {"auto": Auto, **LEARNERS, "self_training": SelfTraining, "stacking": Stacking}
