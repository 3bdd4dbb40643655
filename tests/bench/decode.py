"""Decoding and masking a plan, against `json.loads` of the same bytes."""

import gc
import json
import time

from plangate.terraform.masking import Masker
from plangate.terraform.plan_report import read_plan
from tests.bench import large_plan

ROUNDS = 9


def _read(data):
    return read_plan(data, key=b"bench", masker=Masker())


def _best(*jobs):
    """CPU seconds. The jobs take turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, taken in zip(jobs, times, strict=True):
            gc.collect()
            start = time.process_time()
            job()
            taken.append(time.process_time() - start)
    return map(min, times)


def _without_gc(job, data):
    gc.disable()
    try:
        job(data)
    finally:
        gc.enable()


def main():
    small, large = large_plan.plan(1_000), large_plan.plan(10_000)
    assert _read(large).counts.destroy == 1_000
    loads, bare_loads, read, read_small = _best(
        lambda: json.loads(large),
        lambda: _without_gc(json.loads, large),
        lambda: _read(large),
        lambda: _read(small),
    )
    print(f"Decode and mask: 10,000 resources, 1,000 replaced, {len(large) / 1e6:.1f} MB")
    print(f"  {read * 1000:.0f} ms of CPU, the best of {ROUNDS}")
    print(f"  {read / loads:.2f}x json.loads (target: at most 2)")
    print(f"  {read / bare_loads:.2f}x json.loads with the garbage collector off")
    print(f"  {read / read_small:.1f}x the time for ten times the resources (target: at most 12)")


if __name__ == "__main__":
    main()
