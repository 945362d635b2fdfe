"""Made-up GPU jobs whose true use and applications are known, and their records."""

import json
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from tests.support.site import job

ZONE = "Asia/Tokyo"
CARD_MIB = 40 * 1024
SHEET = "Account,Project,Field\na,Atoms,Physics\nb,Brains,Medicine\nc,Crystals,Physics\n"
PROJECTS = {"a": ("Atoms", "Physics"), "b": ("Brains", "Medicine"), "c": ("Crystals", "Physics")}


@dataclass(frozen=True)
class Program:
    command: str
    application: str
    category: str
    ai: str
    install_type: str
    language: str = "other"


PROGRAMS = (
    Program("/opt/md/bin/gmx_mpi", "GROMACS", "molecular_dynamics", "non_ai", "system"),
    Program("/home/x/bin/lmp", "LAMMPS", "molecular_dynamics", "non_ai", "user"),
    Program("/home/x/bin/gmx", "GROMACS", "molecular_dynamics", "non_ai", "user"),
    Program("/home/x/python3 /home/x/torchrun", "PyTorch", "ai", "ai", "user", "python"),
    Program("/opt/llm/bin/ollama", "Ollama", "ai", "ai", "system"),
    Program("/odd/place/zzsolver", "zzsolver", "unknown", "unknown", "unknown"),
)


@dataclass(frozen=True)
class Attempt:
    number: int
    cluster: str
    user: str
    account: str
    start: datetime
    seconds: int
    cards: int
    requested: int
    evidence: str
    percent: int
    memory_mib: int
    program: Program
    run_weight: int

    @property
    def hours(self):
        return self.cards * self.seconds / 3600

    @property
    def is_measured(self):
        return self.evidence == "measured"

    @property
    def has_used(self):
        return self.evidence != "none" and self.percent > 0

    @property
    def has_opened(self):
        """Half of the jobs at 0% had a process on their GPUs, and so are not "never used"."""
        return self.percent > 0 or self.number % 2 == 0

    @property
    def card_group(self):
        return "1-4" if self.requested <= 4 else "5-16" if self.requested <= 16 else "17+"


def plant(number, chance):
    cards, percent = chance.choice((1, 1, 2, 4, 5, 16, 17)), chance.choice((0, *range(0, 101, 5)))
    return Attempt(
        number,
        cluster=chance.choice(("east", "west")),
        user=f"u{min(chance.randrange(12), chance.randrange(12))}",
        account=chance.choice("abcd"),
        # Some start on the first of a month in Tokyo, while it is still the last in UTC.
        start=datetime(2025, chance.randint(1, 3), chance.choice((1, 28)), chance.randrange(24)),
        seconds=chance.randrange(120, 200_000),
        cards=cards,
        requested=chance.choice((cards, cards, 1)),
        evidence=chance.choices(("measured", "lower_bound", "none"), (8, 1, 1))[0],
        percent=percent * (chance.random() < 0.7),
        memory_mib=chance.randrange(1, CARD_MIB),
        program=chance.choice(PROGRAMS),
        run_weight=chance.choice((1, 1, 10)),
    )


ATTEMPTS = [plant(number, random.Random(number)) for number in range(1, 241)]


def accounting(a):
    process = {
        "time": a.seconds * 1000,
        "gpuUtilization": a.percent,
        "maxMemoryUsage": a.memory_mib,
    }
    processes = [process | {"pid": a.number, "serial": f"{a.number}-{n}"} for n in range(a.cards)]
    whole = json.dumps(processes)
    measured = whole if a.has_opened else "[]"
    comments = {"measured": measured, "lower_bound": whole[:-1] + ', {"pid": 1, "ti', "none": ""}
    return job(
        a.number,
        Cluster=a.cluster,
        User=a.user,
        Account=a.account,
        **dict.fromkeys(("Submit", "Start"), a.start.isoformat()),
        End=(a.start + timedelta(seconds=a.seconds)).isoformat(),
        AllocTRES=f"cpu=1,gres/gpu:a100={a.cards},gres/gpu={a.cards},node=1",
        ReqTRES=f"cpu=1,gres/gpu={a.requested},node=1",
        AdminComment=comments[a.evidence],
    )


def xalt_run(a, command, seconds):
    path = command.split()[0]
    start = a.start.replace(tzinfo=ZoneInfo(ZONE)).timestamp()
    texts = {"syshost": a.cluster, "job_id": str(a.number), "user": a.user, "exec_path": path}
    times = {"start_time": start, "end_time": start + seconds, "run_time": seconds}
    return json.dumps(
        {
            "userT": texts | {"run_uuid": f"{a.number}-{seconds}"},
            "userDT": times | {"probability": 1 / a.run_weight},
            "cmdlineA": command.split(),
        }
    )
