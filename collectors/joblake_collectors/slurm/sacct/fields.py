"""sacct's fields and what their values look like."""

import re
from dataclasses import dataclass

from joblake_collectors.core.reading import UnreadableFileError


@dataclass(frozen=True)
class Kind:
    """The shape of a field's values, which tells where an unquoted value ends.

    `holds` lists the characters that may be part of a value although they are the delimiter.
    Free text may hold anything; its `pattern` describes only how it begins. `spill_cost` says
    how unlikely a delimiter inside is. Where `expected` describes the shape, a value of
    another shape sends its record to quarantine.
    """

    pattern: re.Pattern[str]
    holds: str = ""
    is_free_text: bool = False
    spill_cost: float = 0
    expected: str = ""


UNSET = r"(?i:Unknown|None|INVALID|UNLIMITED|Partition_Limit|N/A|NaN|NULL)"


def _strict(pattern: str, holds: str = "", expected: str = "") -> Kind:
    return Kind(re.compile(rf" *(?:{pattern}|{UNSET}|) *"), holds, expected=expected)


def _free(spill_cost: float, opening: str = "") -> Kind:
    return Kind(re.compile(opening), is_free_text=True, spill_cost=spill_cost)


JOB_ID = Kind(
    re.compile(r" *\d{1,10}(?:_\[[\d,:%.-]+\]?|(?:[_+]\d{1,10})?(?:\.[\w+]+)?) *"),
    ",:-_.",
    expected="an id such as 123, 123_4 or 123.batch",
)
TIME = _strict(
    r"\d{4}-\d\d-\d\d[T ]\d\d?:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::?\d\d)?)?|\d{1,15}(?:\.0+)?",
    ":- ",
    "a time such as 2025-09-12T14:06:12, or epoch seconds. Export again with "
    "SLURM_TIME_FORMAT=%s, and do not let a spreadsheet reformat it",
)
DURATION = _strict(r"(?:(?:\d+-)?\d+:)?\d+:[0-5]?\d(?:\.\d+)?", ":-.", "[D-]HH:MM:SS")
COUNT = _strict(r"\d+(?:\.0+)?|\d+(?:\.\d+)?[KMGTP]", ".", "a whole number")
SIZE = _strict(r"\d+(?:\.\d+)?[KMGTP]?[nc?]?", ".", "a size such as 4000M or 1.50G")
# A spreadsheet takes 0:0 for a time, and saves 0:00 or 00:00:00.
EXIT = _strict(r"\d+:\d+(?::00)?", ":", "an exit status such as 0:0")
TRES = _strict(
    r"[\w/:.@+-]+=[^,=\s|;]*(?:,[\w/:.@+-]+=[^,=\s|;]*)*",
    ",=:/-._",
    "a list such as cpu=4,gres/gpu=1,mem=8G",
)
STATE = _strict(r"[A-Za-z_]+\+?(?: by -?\d+)?", " _")
NODES = _strict(r"None assigned|[\w.-](?:\[[\d,-]+\]|,[A-Za-z]|[\w.-])*", ", -")
GRES = _strict(r"[\w:.()-]+(?:,[\w.-]+:[\w:.()-]+)*", ",:")
FLAGS = _strict(r"[A-Z][A-Za-z]+(?:,[A-Z][A-Za-z]+)*", ",")
NAME = Kind(re.compile(r" *[\w.@$\\+*-]* *"))
PARTITIONS = Kind(re.compile(r" *(?:[\w.+*-]+(?:,[\w.+-]+)*)? *"), ",", spill_cost=0.5)
FEATURES = Kind(
    re.compile(r"(?:[\[(]*[\w.:=*-]+[\])]*(?:[&|,][\[(]*[\w.:=*+-]+[\])]*)*)?|[^\n|,]*"),
    "|,&",
    spill_cost=0.5,
)
WORD = Kind(re.compile(r"[^\n]*"))
BLANK = Kind(re.compile(r"\s*"))
ADMIN_COMMENT = _free(2)
UNKNOWN = _free(5)

_KINDS = {
    JOB_ID: "JobID JobIDRaw",
    TIME: "Submit Eligible Start End",
    DURATION: "Elapsed Suspended Timelimit TotalCPU UserCPU SystemCPU CPUTime AveCPU MinCPU "
    "Reserved Planned ResvCPU PlannedCPU",
    COUNT: "ElapsedRaw TimelimitRaw NNodes AllocNodes ReqNodes NCPUS AllocCPUS ReqCPUS NTasks UID "
    "GID Priority CPUTimeRAW ConsumedEnergyRaw AssocID DBIndex QOSRAW ResvCPURAW PlannedCPURAW "
    "Restarts",
    SIZE: "ReqMem MaxRSS AveRSS MaxVMSize AveVMSize MaxDiskRead MaxDiskWrite AveDiskRead "
    "AveDiskWrite MaxPages AvePages ConsumedEnergy",
    EXIT: "ExitCode DerivedExitCode",
    TRES: "AllocTRES ReqTRES "
    + " ".join(
        f"TRESUsage{way}{figure}"
        for way in ("In", "Out")
        for figure in ("Ave", "Max", "MaxNode", "MaxTask", "Min", "MinNode", "MinTask", "Tot")
    ),
    STATE: "State",
    NODES: "NodeList",
    GRES: "AllocGRES ReqGRES Licenses",
    FLAGS: "Flags",
    NAME: "User Cluster QOS QOSREQ",
    PARTITIONS: "Partition",
    FEATURES: "Constraints",
    WORD: "Account Group Reason Reservation ReservationId ReqReservation WCKey WCKeyID Layout "
    "BlockID McsLabel Container FailedNode SLUID SegmentSize AveCPUFreq ReqCPUFreq ReqCPUFreqMin "
    "ReqCPUFreqMax ReqCPUFreqGov "
    + " ".join(
        f"{figure}{place}"
        for figure in ("MaxRSS", "MaxVMSize", "MaxPages", "MaxDiskRead", "MaxDiskWrite", "MinCPU")
        for place in ("Node", "Task")
    ),
    _free(1): "JobName SubmitLine",
    _free(1.5): "Comment",
    ADMIN_COMMENT: "AdminComment",
    _free(3): "SystemComment Extra StdIn StdOut StdErr",
    _free(3, "/|$"): "WorkDir",
}
FIELD_KINDS = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_BY_LOWER_CASE = {name.lower(): name for name in FIELD_KINDS}
_ABBREVIATIONS = {"job": "JobID", "name": "JobName", "time": "Timelimit", "node": "NodeList"}

# The fields that reach a raw table. The rest only help to find where values end.
READ_FIELDS = (
    "JobID JobIDRaw Cluster JobName User UID Group Account Partition QOS Reservation WCKey State "
    "Reason Priority ExitCode Submit Eligible Start End Elapsed ElapsedRaw Suspended Timelimit "
    "TimelimitRaw NNodes AllocNodes ReqNodes NCPUS AllocCPUS ReqCPUS NTasks NodeList ReqMem "
    "ReqTRES AllocTRES AllocGRES TotalCPU UserCPU SystemCPU MaxRSS AveRSS TRESUsageInTot "
    "TRESUsageInMax TRESUsageInAve TRESUsageOutTot ConsumedEnergyRaw ConsumedEnergy Constraints "
    "WorkDir SubmitLine Comment AdminComment"
).split()

EXPORT_COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct --allusers --duplicates --parsable2 --noconvert "
    "--starttime=now-30days --format=JobID,JobIDRaw,Cluster,User,UID,Account,Partition,QOS,State,"
    "Reason,ExitCode,JobName,Submit,Eligible,Start,End,Elapsed,Suspended,Timelimit,NNodes,NCPUS,"
    "NTasks,NodeList,ReqTRES,AllocTRES,TotalCPU,MaxRSS,TRESUsageInTot,TRESUsageInMax,"
    "ConsumedEnergyRaw,AdminComment"
)

# Not the older XDMoD orders of 25 fields: two of them look alike, and one has no AllocTRES.
KNOWN_ORDERS = {
    "Open XDMoD": "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,"
    "Start,End,Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,"
    "NodeList,JobName",
    "Sonar": "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,"
    "AveVMSize,ElapsedRaw,ExitCode,Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,"
    "Reservation,Submit,Suspended,SystemCPU,TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,"
    "Priority,JobName",
}


def kind_of(field: str) -> Kind:
    return FIELD_KINDS.get(field, UNKNOWN if field else BLANK)


def known_field(heading: str) -> str | None:
    """sacct's spelling of a heading, whatever its case, quotes, spaces and underscores."""
    return _BY_LOWER_CASE.get(re.sub(r'[\s_"\ufeff]', "", heading).lower())


def abbreviated_field(heading: str) -> str | None:
    """As `known_field`, but also for a name that was shortened and can mean only one field."""
    start = heading.strip().lower()
    matches = [name for lower, name in _BY_LOWER_CASE.items() if lower.startswith(start)]
    # `Elap` means Elapsed, not ElapsedRaw, as it does to sacct.
    shortest = min(matches, key=len, default=None)
    if start and shortest and all(name.startswith(shortest) for name in matches):
        return shortest
    return known_field(heading) or _ABBREVIATIONS.get(start)


def parse_field_list(text: str) -> tuple[str, ...]:
    """The fields of a `--format` list as it was given to sacct."""
    fields = []
    for item in re.findall(r"[^,\s]+", text):
        field = abbreviated_field(item.partition("%")[0])
        if field is None:
            raise UnreadableFileError(
                f'--fields names "{item}", which is no sacct field. Give the list that followed '
                "sacct's --format, such as JobID,User,Start,End."
            )
        fields.append(field)
    return tuple(fields)


def refusal_for(fields: tuple[str, ...]) -> str | None:
    """Why rows with these fields cannot be told apart as jobs; None if they can."""
    missing = []
    if not {"JobID", "JobIDRaw"} & set(fields):
        missing.append("JobID (or JobIDRaw)")
    if "Start" not in fields:
        missing.append("Start")
    if not missing:
        return None
    return (
        f"the dump has no {' and no '.join(missing)} field, so its jobs cannot be identified. "
        f"Export again with: {EXPORT_COMMAND}"
    )
