"""A large log with 1,000 states and 5 actions, written straight from DuckDB."""

import sys

import duckdb

STATES, ACTIONS, STEPS, SUCCESSORS = 1000, 5, 100, 10


def write_log(path, rows, *, by_time=False):
    """Episodes of a random walk whose drift is the action, listed by episode or by time.

    Each pair has 10 next states and a reward of 0 or 1. Every episode ends after 100 steps.
    """
    draws = f"""
        SELECT (i // {STEPS})::INT AS episode, (i % {STEPS})::INT AS time,
            (hash(i) % {ACTIONS})::INT AS action, (hash(i) // 7 % {SUCCESSORS})::INT AS shock,
            (hash(i) // 1000 % 1000) / 1000 AS luck
        FROM range({rows}) AS numbers(i)"""
    earlier = "PARTITION BY episode ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
    walks = f"""
        SELECT *, ((hash(episode) % {STATES} + coalesce(sum(37 * action + 11 * shock) OVER
            ({earlier}), 0)) % {STATES})::INT AS state
        FROM ({draws})"""
    log = f"""
        SELECT episode, time, state, action,
            (luck < 0.2 + 0.6 * ((state * 7 + action * 13) % 10) / 10)::INT::DOUBLE AS reward
        FROM ({walks}) ORDER BY {"time, episode" if by_time else "episode, time"}"""
    config = {"memory_limit": "3GB", "temp_directory": f"{path}.spill"}
    with duckdb.connect(config=config) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"COPY ({log}) TO ?", [str(path)])


if __name__ == "__main__":
    path, rows, order = sys.argv[1:]
    write_log(path, int(rows), by_time=order == "time")
    print("{}")
