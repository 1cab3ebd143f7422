"""The driver for Monty: a new session for each run, from a pool of two warm workers."""

import json
import sys
import time

from pydantic_monty import Monty

with Monty(pre_warm=2) as pool:
    for line in sys.stdin:
        script = json.loads(line)["py"]
        began = time.perf_counter()
        with pool.checkout() as session:
            value = session.feed_run(script, external_lookup={"echo": lambda given: given})
            ms = (time.perf_counter() - began) * 1000
        print(json.dumps({"ms": ms, "value": value}), flush=True)
