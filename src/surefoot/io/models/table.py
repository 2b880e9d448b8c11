"""A model as a plain table, with a row for each outcome of each state and action."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.io import pair_columns
from surefoot.io.models.wanted import Wanted
from surefoot.io.tables import headers, roles
from surefoot.io.tables.numbers import flags, numbers
from surefoot.io.tables.options import Spelling
from surefoot.io.tables.sources import open_table
from surefoot.io.tables.table import Table
from surefoot.io.tables.writing import Column, write_table
from surefoot.model.arrays import END, Bools, Floats, Ints
from surefoot.model.distributions import SUM_TOLERANCE, bad_sum, normalised
from surefoot.model.errors import SurefootError, did_you_mean
from surefoot.model.files import PathLike
from surefoot.model.labels import Labels, quoted
from surefoot.model.layout import Layout
from surefoot.model.limits import MAX_STATES, MAX_TRANSITIONS, check_size
from surefoot.model.mdp import MDP
from surefoot.model.outcomes import Outcomes

_EXPECTED = ("state", "action", "next_state", "probability", "reward", "cost")
_REMEDY = "A model needs the columns state, action, next_state, probability, and reward or cost."


def write(mdp: MDP, path: PathLike, others: str = "") -> None:
    """Save the table. `terminal` and `start` are there only if the model needs them."""
    outcomes, names = mdp.outcomes, mdp.names
    state = mdp.layout.pair_state[outcomes.pair]
    states = pair_columns.state_columns(mdp.states, names, state)
    reward = headers.with_role(names.reward, "cost" if mdp.minimise else "reward")
    columns = [
        *states,
        *pair_columns.action_columns(mdp.actions, names, mdp.layout.pair_action[outcomes.pair]),
        *(Column(_next_name(part.name), outcomes.next_state, part.labels) for part in states),
        Column("probability", outcomes.weight),
        Column(reward, 0.0 - outcomes.reward if mdp.minimise else outcomes.reward),
    ]
    if mdp.ending.any():
        columns.append(Column("terminal", outcomes.next_state == END))
    if (mdp.start != 1 / mdp.n_states).any():
        start = np.full(len(state), np.nan)
        start[outcomes.ptr[mdp.layout.state_ptr[:-1]]] = np.where(mdp.start, mdp.start, np.nan)
        columns.append(Column("start", start))
    write_table(path, columns, others)


def has_model_header(source: Any, spelling: Spelling) -> bool:
    """Whether the table is a model. A log may give probabilities too, but it has episodes."""
    with open_table(source, _EXPECTED, spelling) as table:
        is_log = table.find("episode") or table.find("time")
        return bool(
            table.find("probability") and roles.with_role(table, "next_state") and not is_log
        )


def read(source: Any, asked: Wanted, spelling: Spelling) -> MDP:
    """The model in a table."""
    with open_table(source, _EXPECTED, spelling) as table:
        state_columns, action_columns = _columns(table, "state"), _columns(table, "action")
        next_columns = _next_columns(table, state_columns)
        weight_column = table.require("probability", _REMEDY)
        reward_column, minimise = _reward_column(table, asked)
        flag_column = table.require(asked.terminal) if asked.terminal else table.find("terminal")
        start_column = table.find("start")
        needed = [*state_columns, *action_columns, *next_columns, weight_column, reward_column]
        wanted = roles.load_filled(table, [*needed, flag_column, start_column])
        check_size(table.n_rows, MAX_TRANSITIONS, "transitions", "Drop the least likely ones.")

        ends = flags(table, flag_column, wanted) if flag_column else np.zeros_like(wanted)
        states, (state, successor) = roles.full_labels(
            table, "state", (state_columns, wanted), (next_columns, wanted & ~ends)
        )
        check_size(len(states), MAX_STATES, "states", "Group similar states.")
        actions, (action,) = roles.full_labels(table, "action", (action_columns, wanted))
        pair_columns.warn_of_doubts(table)
        weight = roles.full_numbers(table, weight_column, wanted)
        roles.check_probabilities(table, weight_column, weight, wanted)
        reward = roles.full_numbers(table, reward_column, wanted)
        _check_successors(table, next_columns[0], states, state[wanted], successor, wanted & ~ends)

        rows = np.flatnonzero(wanted)
        layout = Layout.from_pairs(states, actions, state[rows], action[rows])
        pair = layout.find(state[rows], action[rows])
        outcomes = Outcomes.collect(
            layout.n_pairs,
            pair,
            np.where(ends, END, successor)[rows],
            0.0 - reward[rows] if minimise else reward[rows],
            weight[rows],
        )
        for bad in np.flatnonzero(np.abs(outcomes.totals - 1) > SUM_TOLERANCE)[:1]:
            place = table.place(rows[np.argmax(pair == bad)])
            raise bad_sum(f"{place}, {layout.describe(bad)}", outcomes.totals[bad])
        start = _start(table, start_column, state, wanted, len(states)) if start_column else None
    names = pair_columns.names(state_columns, action_columns)
    names = replace(names, reward=roles.user_name(reward_column))
    return MDP.from_outcomes(layout, outcomes, start, minimise=minimise, names=names)


def _columns(table: Table, role: str) -> list[str]:
    return roles.with_role(table, role) or [table.require(role, _REMEDY)]


def _next_columns(table: Table, state_columns: list[str]) -> list[str]:
    """The next state's columns, in the order of the state's."""
    found = _columns(table, "next_state")
    if len(found) == len(state_columns) == 1:
        return found
    return [table.require(_next_name(name)) for name in state_columns]


def _next_name(state_column: str) -> str:
    if headers.folded(state_column) == "state":
        return "next_state"
    return f"{headers.split_role(state_column)[0]} (next state)"


def _reward_column(table: Table, asked: Wanted) -> tuple[str, bool]:
    if asked.payoff:
        return table.require(asked.payoff), bool(asked.cost)
    rewards, costs = roles.with_role(table, "reward"), roles.with_role(table, "cost")
    if len(rewards + costs) > 1:
        raise SurefootError(
            f"{table.name} has more than one reward or cost column. "
            "Choose one with --reward or --cost."
        )
    return (costs or _columns(table, "reward"))[0], bool(costs)


def _check_successors(
    table: Table, column: str, states: Labels, state: Ints, successor: Ints, goes_on: Bools
) -> None:
    has_rows = np.bincount(state, minlength=len(states)) > 0
    for row in np.flatnonzero(goes_on & ~has_rows[successor])[:1]:
        label = states[successor[row]]
        known = (states[at] for at in np.flatnonzero(has_rows))
        raise SurefootError(
            f"{table.place(row, column)}: the state {quoted(label)} has no rows of its own."
            + (did_you_mean(label, known) if isinstance(label, str) else "")
            + ' Add them; or, if the episode ends there, put "true" in a "terminal" column.'
        )


def _start(table: Table, column: str, state: Ints, wanted: Bools, n_states: int) -> Floats:
    """A state's chance of being the first may stand in one of its rows, or in all of them."""
    values = np.nan_to_num(numbers(table, column, wanted))
    roles.check_probabilities(table, column, values, wanted)
    start = np.zeros(n_states)
    np.maximum.at(start, state[wanted], values[wanted])
    for row in np.flatnonzero(wanted & (values > 0) & (values != start[state]))[:1]:
        raise table.bad_cell(row, column, "another row gives this state a different start")
    return normalised(start, lambda _: f'{table.name}, column "{column}"')
