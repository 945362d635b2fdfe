"""What the watch knows from its log, which is all that it remembers between passes."""

from dataclasses import dataclass, field

from joblake.lake.action_log import ActionLog, Entry
from joblake.watch.policy import Ledger, Notice

# A warning lapses within hours unless it is confirmed, so older months only prevent repeats.
_MONTHS = 2


@dataclass
class Memory:
    """`unsettled` are cancellations that were begun, and `untold` those not yet reported."""

    ledger: Ledger = field(default_factory=Ledger)
    unsettled: dict[str, Entry] = field(default_factory=dict)
    untold: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def of(cls, log: ActionLog) -> "Memory":
        memory = cls()
        for entry in log.entries(_MONTHS):
            memory.take(entry)
        return memory

    def take(self, entry: Entry) -> None:
        notices, job_key = self.ledger.notices, entry.get("job_key", "")
        key = (job_key, entry.get("inference", ""))
        match entry["event"]:
            case "warned":
                self.ledger.warn(key, Notice(entry["at"], entry["cancel_second"], entry["moment"]))
            case "confirmed":
                for own_job, inference, moment in entry["jobs"]:
                    if notice := notices.get((own_job, inference)):
                        notice.confirmed_until = max(notice.confirmed_until, moment)
            case "withdrawn":
                notices.pop(key, None)
            case "cancelling":
                self.unsettled[job_key] = entry
            case "cancelled" | "not_cancelled":
                begun = self.unsettled.pop(job_key, None)
                if begun and entry["event"] == "cancelled":
                    notices.pop(key, None)
                    # Slurm can show it as running for a moment yet, which is no cause to warn.
                    self.ledger.last_warned_at[key] = entry["at"]
                    self.untold[job_key] = begun
            case "told":
                self.untold.pop(job_key, None)
            case "unreadable":
                # It may have been a withdrawal, so every user must be warned anew.
                notices.clear()
