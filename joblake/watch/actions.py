"""Carries out a pass's steps. Each is logged before it is tried, and again with its outcome."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from joblake.lake.action_log import ActionLog, Entry
from joblake.lake.layout import Lake
from joblake.notifications.delivery import Courier
from joblake.pulls.slurm import connect
from joblake.pulls.windows import Clock
from joblake.watch.findings import Finding
from joblake.watch.policy import Act, Step
from joblake.watch.state import Memory
from joblake_collectors.core.failures import SourceError
from joblake_collectors.slurm.live import Slurm

_SECONDS_TO_KEEP_TELLING = 86_400


@dataclass
class Actor:
    """Its user holds the log's lock. `outcomes` says what came of each job's step."""

    lake: Lake
    log: ActionLog
    memory: Memory
    courier: Courier
    clock: Clock
    outcomes: dict[tuple[str, str], str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def settle_interrupted(self) -> None:
        """Finds out how the cancellations ended during which an earlier pass died."""
        for begun in list(self.memory.unsettled.values()):
            self._settle(begun, "the pass that began it was interrupted")

    def carry_out(self, steps: list[Step]) -> None:
        by_act = {act: [step for step in steps if step.act is act] for act in Act}
        self._record(
            *(_entry("withdrawn", s.finding, reason=s.reason) for s in by_act[Act.WITHDRAW])
        )
        if confirmed := [(*s.finding.key, s.finding.moment) for s in by_act[Act.CONFIRM]]:
            self._record({"event": "confirmed", "jobs": confirmed})
        halts = {
            (s.finding.job["cluster"], s.finding.inference.name, s.reason) for s in by_act[Act.HALT]
        }
        for cluster, inference, reason in sorted(halts):
            self._record(
                {"event": "halted", "cluster": cluster, "inference": inference, "reason": reason}
            )
        # These come before any mail, while their evidence is fresh.
        for step in by_act[Act.CANCEL]:
            self._cancel(step.finding)
        self._tell_of_cancellations()
        warnings = defaultdict(list)
        for step in (*by_act[Act.GIVE_NOTICE], *by_act[Act.WARN]):
            warnings[step.finding.job["user_name"]].append(step)
        for user, own in warnings.items():
            self._warn(user, own)

    def _record(self, *entries: Entry) -> None:
        now = self.clock()
        if entries:
            self.log.append(now, *entries)
        for entry in entries:
            self.memory.take({"at": now} | entry)

    def _warn(self, user: str, steps: list[Step]) -> None:
        """One message for all of a user's jobs. The grace period starts once it is delivered."""
        deadline = self.clock() + self.lake.config.watch.seconds("grace")
        entries = [
            _entry(
                "warning",
                step.finding,
                cancel_second=deadline if step.act is Act.GIVE_NOTICE else None,
            )
            for step in steps
        ]
        message, problems = self.courier.compose_surely("warning", user, entries)
        self._record(*entries)
        delivery = self.courier.deliver(message)
        outcome = {"event": "warned" if delivery.sent_to else "undelivered"} | delivery.facts()
        if not delivery.has_reached_user:
            outcome["cancel_second"] = None
        self._record(*(_without_evidence(entry) | outcome for entry in entries))
        self.outcomes |= {s.finding.key: str(outcome["event"]) for s in steps}
        self.failures += problems + delivery.problems

    def _cancel(self, finding: Finding) -> None:
        job, notice = finding.job, self.memory.ledger.notices[finding.key]
        begun = _entry("cancelling", finding, warned_second=notice.warned_at)
        self._record(begun)
        slurm, watch = self._slurm(job["cluster"]), self.lake.config.watch
        try:
            state = slurm.state_now(job["job_id"], *_identity(job))
        except SourceError as error:
            self.failures.append(f"job {job['job_id']} was not cancelled: {error}")
            state = "unknown"
        age = self.clock() - (finding.oldest_sample_second or 0)
        if state != "RUNNING" or age > watch.seconds("max_sample_age"):
            reason = f"it is now {state or 'gone, or another attempt'}"
            reason = "its samples grew stale during the pass" if state == "RUNNING" else reason
            self._conclude(begun, "not_cancelled", reason)
            return
        try:
            slurm.cancel(job["job_id"], job["user_id"])
            complaint = "scancel left it running. Make this account a Slurm operator"
        except SourceError as error:
            complaint = str(error).rstrip(".")
        if self._settle(begun, complaint) == "not_cancelled":
            self.failures.append(f"job {job['job_id']} was not cancelled: {complaint}.")

    def _settle(self, begun: Entry, reason: str) -> str | None:
        """By what Slurm says, since scancel can fail without a word, or time out and succeed."""
        try:
            state = self._slurm(begun["cluster"]).fate_of(begun["job_id"], *_identity(begun))
        except SourceError as error:
            self.failures.append(
                f"whether job {begun['job_id']} was cancelled is not known: {error}"
            )
            return None
        if state == "CANCELLED":
            return self._conclude(begun, "cancelled", "")
        return self._conclude(begun, "not_cancelled", f"it is {state or 'gone'}: {reason}")

    def _conclude(self, begun: Entry, event: str, reason: str) -> str:
        self._record(_without_evidence(begun) | {"event": event, "reason": reason})
        said = event.replace("_", " ") + (f": {reason}" if reason else "")
        self.outcomes[begun["job_key"], begun["inference"]] = said
        return event

    def _tell_of_cancellations(self) -> None:
        by_user = defaultdict(list)
        for begun in self.memory.untold.values():
            if self.clock() - begun["at"] < _SECONDS_TO_KEEP_TELLING:
                by_user[begun["user_name"]].append(begun)
        for user, jobs in by_user.items():
            message, problems = self.courier.compose_surely("cancellation", user, jobs)
            delivery = self.courier.deliver(message)
            outcome = {"event": "told" if delivery.sent_to else "undelivered"} | delivery.facts()
            self._record(*(_without_evidence(job) | outcome for job in jobs))
            self.failures += problems + delivery.problems

    def _slurm(self, cluster: str) -> Slurm:
        for source in self.lake.config.slurm:
            if source.cluster == cluster:
                # A second try would act on a check that has grown old.
                return connect(self.lake, source.model_copy(update={"retries": 0}))
        raise SourceError(f"no [[slurm]] entry has the cluster {cluster} any more.")


def _entry(event: str, finding: Finding, **more: object) -> Entry:
    return {
        "event": event,
        **finding.job,
        "inference": finding.inference.name,
        "title": finding.inference.title,
        "moment": finding.moment,
        **more,
        "message": finding.message,
        "fix": finding.fix,
        "evidence": finding.evidence,
    }


def _without_evidence(entry: Entry) -> Entry:
    """The entry before it has that."""
    return {k: v for k, v in entry.items() if k not in ("at", "message", "fix", "evidence")}


def _identity(job: Entry) -> Iterable[int]:
    return job["job_id_raw"], job["user_id"], job["start_second"]
