"""Two classics of operations research."""

from surefoot.examples._build import driven_by
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import whole_number
from surefoot.model.labels import Names
from surefoot.model.mdp import MDP


def replacement(levels: int = 10, price: float = 40.0, breakdown: float = 60.0) -> MDP:
    """A machine that wears out, starting new. The model holds costs.

    Each period the owner may "keep" it or "replace" it for `price`. Running it then costs 2 per
    level of wear, or `breakdown` at the last level. It gains 0, 1 or 2 levels with probabilities
    0.5, 0.4 and 0.1.
    """
    broken = whole_number(levels, "The number of levels", least=2) - 1

    def step(wear: int, action: str, added: int) -> tuple[int, float]:
        wear, outlay = (0, price) if action == "replace" else (wear, 0.0)
        return min(wear + added, broken), outlay + (breakdown if wear == broken else 2.0 * wear)

    dynamics = Dynamics(step, broken + 1, ["keep", "replace"], 3)
    names = Names(("wear",), "action", "cost")
    return driven_by(dynamics, {0: 0.5, 1: 0.4, 2: 0.1}, 0, names, minimise=True)


def queue(
    capacity: int = 10, arrival: float = 0.45, fee: float = 10.0, waiting_cost: float = 0.75
) -> MDP:
    """Admission to a queue with one server, starting empty.

    At each step a customer comes with probability `arrival`; otherwise one leaves, if any is
    there. The action, "admit" or "reject", applies to a customer who comes during the step. One
    who is admitted and finds room pays `fee`. Everyone in the queue costs `waiting_cost` a step.
    """
    capacity = whole_number(capacity, "The capacity")

    def step(length: int, action: str, event: str) -> tuple[int, float]:
        joins = event == "arrival" and action == "admit" and length < capacity
        leaves = event == "departure" and length > 0
        return length + joins - leaves, fee * joins - waiting_cost * length

    events = {"arrival": arrival, "departure": 1 - arrival}
    dynamics = Dynamics(step, capacity + 1, ["admit", "reject"], list(events))
    return driven_by(dynamics, events, 0, Names(("length",), "action", "profit"))
