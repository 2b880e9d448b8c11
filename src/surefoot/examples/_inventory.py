"""A shop that reorders one product every morning."""

from collections.abc import Mapping, Sequence
from math import comb

from surefoot.examples._build import driven_by
from surefoot.model.dynamics import Dynamics
from surefoot.model.errors import whole_number
from surefoot.model.labels import Names
from surefoot.model.mdp import MDP

_CAPACITY = 12
_ORDERS = (0, 3, 6, 9)
_PRICE, _UNIT_COST, _DELIVERY_COST, _HOLDING_COST = 8.0, 4.0, 5.0, 0.5
_CUSTOMERS, _CHANCE_OF_BUYING = 6, 0.5


def inventory_demand() -> dict[int, float]:
    """{units: probability} of a day's demand: each of six customers buys with probability 1/2."""
    buys, passes = _CHANCE_OF_BUYING, 1 - _CHANCE_OF_BUYING
    return {
        units: comb(_CUSTOMERS, units) * buys**units * passes ** (_CUSTOMERS - units)
        for units in range(_CUSTOMERS + 1)
    }


def inventory_dynamics(
    capacity: int = _CAPACITY, orders: Sequence[int] = _ORDERS, max_demand: int = _CUSTOMERS
) -> Dynamics:
    """The shop's rules, with the day's demand as the noise.

    The state is the stock, and the action an order, which arrives at once. What does not fit on
    the shelf is neither delivered nor paid for, and unmet demand is lost. A unit sells for 8,
    costs 4, and costs 0.5 to keep overnight. Placing an order costs 5. The reward is the profit.
    """
    capacity = whole_number(capacity, "The capacity")

    def step(stock: int, order: int, demand: int) -> tuple[int, float]:
        delivered = min(order, capacity - stock)
        sold = min(stock + delivered, demand)
        left = stock + delivered - sold
        spent = _UNIT_COST * delivered + _DELIVERY_COST * (order > 0) + _HOLDING_COST * left
        return left, _PRICE * sold - spent

    sizes = [whole_number(order, "An order", least=0) for order in orders]
    return Dynamics(step, capacity + 1, sizes, whole_number(max_demand, "A demand", least=0) + 1)


def inventory(
    capacity: int = _CAPACITY,
    orders: Sequence[int] = _ORDERS,
    demand: Mapping[int, float] | None = None,
) -> MDP:
    """The shop of `inventory_dynamics`, starting empty. `demand` is {units: probability}."""
    given = inventory_demand() if demand is None else demand
    most = max((whole_number(units, "A demand", least=0) for units in given), default=0)
    chances = {units: given.get(units, 0.0) for units in range(most + 1)}
    names = Names(("stock",), "order", "profit")
    return driven_by(inventory_dynamics(capacity, orders, most), chances, 0, names)
