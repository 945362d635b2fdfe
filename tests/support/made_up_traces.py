"""Small synthetic traces."""

import random


def swf_job(number, submit, run, size=1, request=-1, wait=-1, status=1, user=1, cpu=-1):
    return (
        f"{number} {submit} {wait} {run} {size} {cpu} -1 -1 {request} -1 {status} {user} "
        "-1 -1 -1 -1 -1 -1\n"
    )


def hpc_trace(count=300):
    chance = random.Random(1)
    jobs = (
        swf_job(n + 1, n * 600, chance.randint(60, 3000), chance.choice([2, 4, 8]), 3600, 5)
        for n in range(count)
    )
    return "; MaxProcs: 8\n; UnixStartTime: 86400\n; Copyright: nobody\n;   at all\n" + "".join(
        jobs
    )


def ml_trace(count=300):
    """Job n arrives in hour n of 2020, runs for 100 + n seconds, and fails if n is odd."""
    rows = (
        f"{n},{1_577_836_800 + n * 3600},{100 + n},{[1, 1, 2, 16][n % 4]},"
        f"{['Pass', 'Failed'][n % 2]}\n"
        for n in range(count)
    )
    return ",submit_time,run_time,gpu_num,new_status\n" + "".join(rows)
