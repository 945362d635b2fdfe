"""A stand-in for InfluxDB 3.7 and later, which neither Debian nor conda-forge has.

A real InfluxDB 1 runs the queries. Its answers are then changed where InfluxDB 3's differ, by
`core/iox_v1_query_api` and `core/iox_query_influxql` in influxdata/influxdb.
"""

import json
import re

from tests.support.servers import Proxy, send

_TAG_TEST = re.compile(r""""(\w+)"::tag (?:!?= '(?:[^'\\]|\\.)*'|=~ /(?:[^/\\]|\\.)*/)""")


class Influx3(Proxy):
    access = {}

    def forward(self, request):
        parameters = request.parameters | {"q": self._as_planned(request)}
        if parameters.get("chunked") != "true":
            return 200, _compact({"results": [self._whole(parameters)]})
        results = self._results(parameters)
        # response/chunked.rs: a chunk for each piece of a series, and so none without a series.
        chunks = [
            {"statement_id": 0, "series": [series], "partial": True}
            for result in results
            for series in result.get("series", ())
        ]
        for last in chunks[-1:]:
            del last["partial"]
        chunks += [result for result in results if "error" in result]
        # response/json.rs: nothing comes between two chunks.
        return 200, b"".join(_compact({"results": [chunk]}) for chunk in chunks)

    def _whole(self, parameters):
        """response/buffered.rs: one result, even without a series, and with no limit on rows."""
        series = [s for result in self._results(parameters) for s in result.get("series", ())]
        return {"statement_id": 0} | ({"series": series} if series else {})

    def _as_planned(self, request):
        """plan/planner.rs: a tag that the measurement never had is NULL, and fails every test."""
        if not (table := re.match(r'SELECT .* FROM ("\w+") WHERE', request.query)):
            return request.query
        keys = self._whole(request.parameters | {"q": f"SHOW TAG KEYS FROM {table[1]}"})
        tags = {tag for series in keys.get("series", ()) for [tag] in series["values"]}
        return _TAG_TEST.sub(
            lambda test: test[0] if test[1] in tags else f"\"{test[1]}\"::tag = 'never'",
            request.query,
        )

    def _results(self, parameters):
        asked = parameters | {"chunked": "true"}
        reply = send("GET", f"{self.behind.url}/query", params=asked, **self.behind.access)
        return [json.loads(line)["results"][0] for line in reply.content.splitlines()]


def _compact(reply):
    return json.dumps(reply, separators=(",", ":"), ensure_ascii=False).encode()
