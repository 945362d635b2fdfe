"""Which blocks of job ids a stage has to build again, and how many of them fit the memory at once.

A block's stamp hashes its rows in each input that has the column `id_block`, and the whole of each
input that has not. Raw tables, rollups and lookups are left out: their rows are reached only by
keys that such an input holds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from joblake.build.graph import Graph
from joblake.build.state import Connection
from joblake.lake.commits import short_hash
from joblake.lake.sql import quoted

_JOBS = "int_jobs"


@dataclass(frozen=True)
class Block:
    """Without a `stamp` nothing is left of it. Its `weight` is in attempts."""

    number: int
    stamp: int | None
    weight: float


def stale_blocks(connection: Connection, graph: Graph, stage: str, of_rules: str) -> list[Block]:
    """In the order of their numbers."""
    by_block, whole = _input_stamps(connection, graph, stage)
    query = f"""
        with due as (
            select
                id_block,
                hash(sum(stamp), {", ".join(["$rules", *whole])}) as stamp,
                sum(weight) as weight
            from ({" union all ".join(by_block)}) as inputs (id_block, stamp, weight)
            group by id_block
        )
        select id_block, due.stamp, coalesce(due.weight, 0)
        from due
        full join (from state.blocks where stage = $stage) as built using (id_block)
        where due.stamp is null or due.stamp is distinct from built.stamp
        order by id_block
    """
    rows = connection.execute(query, {"stage": stage, "rules": of_rules}).fetchall()
    return [Block(*row) for row in rows]


def _input_stamps(connection: Connection, graph: Graph, stage: str) -> tuple[list[str], list[str]]:
    by_block, whole, earlier_stages = [], [], set()
    for name in sorted(graph.block_inputs(stage)):
        model, relation = graph.models.get(name), graph.relation(name)
        if model and name in graph.by_block:
            earlier_stages.add(model.stage)
        elif not (name.startswith("raw.") or name.endswith("_of") or (model and model.is_lookup)):
            columns = connection.sql(f"from {relation}").columns
            stamp = f"hash({quoted(name)}, sum(hash(own)))"
            if "id_block" in columns:
                weight = "sum(weight)" if "weight" in columns else "0"
                by_block.append(
                    f"select id_block, {stamp}, {weight} from {relation} as own group by id_block"
                )
            elif not name.startswith("rollups."):
                whole.append(f"(select {stamp} from {relation} as own)")
    by_block += [
        f"select id_block, stamp, 0 from state.blocks where stage = {quoted(earlier)}"
        for earlier in sorted(earlier_stages)
    ]
    return by_block, whole


def in_parts(blocks: Sequence[Block], most_weight: float) -> list[list[Block]]:
    """As few as fit, and of about one size. A block is never split."""
    total = sum(block.weight for block in blocks)
    size = total / max(math.ceil(total / most_weight), 1) or 1
    ends = accumulate(block.weight for block in blocks)
    places = (
        min(end - block.weight / 2, total - 1e-6) // size
        for block, end in zip(blocks, ends, strict=True)
    )
    placed = zip(places, blocks, strict=True)
    return [[block for _, block in own] for _, own in groupby(placed, lambda pair: pair[0])]


def begin_part(connection: Connection, graph: Graph, stage: str, blocks: Sequence[Block]) -> None:
    """Sets the scope. A job's key can change, so the keys that marts may hold are noted first."""
    connection.execute("begin; delete from scope.blocks; delete from scope.part")
    numbers = [block.number for block in blocks]
    connection.execute("insert into scope.blocks select unnest(?::integer[])", [numbers])
    built = f"(from state.blocks where stage = {quoted(stage)})"
    if connection.execute(f"from duckdb_tables() where table_name = '{_JOBS}'").fetchall():
        connection.execute(f"""
            insert into state.old_jobs select id_block, job_key from {graph.relation(_JOBS)}
            where id_block in (select id_block from {built} semi join scope.blocks using (id_block))
        """)
    connection.execute(f"""
        insert into scope.part
            select count(*) = 0 from state.blocks anti join scope.blocks using (id_block);
        delete from state.blocks where stage = {quoted(stage)} and id_block in (from scope.blocks);
        insert into state.blocks select {quoted(stage)}, id_block, null from scope.blocks;
        commit
    """)


def end_part(
    connection: Connection, stage: str, blocks: Sequence[Block], is_last_stage: bool
) -> None:
    kept = [block for block in blocks if block.stamp is not None]
    connection.execute("begin")
    connection.execute(
        "delete from state.blocks where stage = ? and id_block in (from scope.blocks)", [stage]
    )
    connection.execute(
        "insert into state.blocks select ?, unnest(?::integer[]), unnest(?::ubigint[])",
        [stage, [block.number for block in kept], [block.stamp for block in kept]],
    )
    if is_last_stage:
        connection.execute("delete from state.old_jobs where id_block in (from scope.blocks)")
    connection.execute("commit")


def stamp_after(connection: Connection, stage: str, stale: Sequence[Block]) -> str:
    """Of all the stage's blocks together, once those are built."""
    query = "select id_block, stamp from state.blocks where stage = ?"
    stamps = dict(connection.execute(query, [stage]).fetchall())
    stamps |= {block.number: block.stamp for block in stale}
    return short_hash([f"{n} {stamp}" for n, stamp in sorted(stamps.items()) if stamp is not None])
