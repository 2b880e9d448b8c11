"""Timing one solve in a process of its own, so that it can be stopped."""

import multiprocessing
import signal
import time

_SECONDS_WORTH_REPEATING = 1.0


def best_time(solve, is_right, limit):
    """The least CPU seconds of up to three runs; infinite past `limit` or for a wrong answer."""
    seconds = _time_once(solve, is_right, limit)
    if seconds > _SECONDS_WORTH_REPEATING:
        return seconds
    return min(seconds, *(_time_once(solve, lambda _: True, limit) for _ in range(2)))


def _time_once(solve, is_right, limit):
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", float("inf"))

    def run():
        # The signal's default action ends the process, even inside compiled code.
        signal.setitimer(signal.ITIMER_PROF, limit)
        begin = time.thread_time()
        result = solve()
        elapsed = time.thread_time() - begin
        signal.setitimer(signal.ITIMER_PROF, 0)
        if is_right(result):
            seconds.value = elapsed

    child = context.Process(target=run)
    child.start()
    child.join()
    return seconds.value
