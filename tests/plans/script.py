"""Writes a case's script. Calls and their inputs are spelled so that both languages read them alike."""

import json
from textwrap import indent

import shop
from case import Case, Form, Twist

ALARM_SECONDS = 2

JAVASCRIPT = """\
const now = () => Date.now();
const stamp = () => new Date().toISOString();
const key = () => crypto.randomUUID();
const str = String;
const round = Math.round;
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));
async function attempt(call, fallback) {{
  try {{ return await call(); }} catch {{ return fallback(); }}
}}
const fees = [];
const times = {{}};
async function begin(order) {{
{begin}
}}
async function finish(order, made) {{
{finish}
  fees.push(made["fee"]);
}}
const handle = async (order) => finish(order, await begin(order));
{body}
"""

PYTHON = """\
import asyncio, datetime, time, uuid
now = lambda: int(time.time() * 1000)
stamp = lambda: datetime.datetime.now(datetime.timezone.utc).isoformat()
key = lambda: str(uuid.uuid4())
sleep = asyncio.sleep
async def attempt(call, fallback):
  try:
    return await call()
  except Exception:
    return await fallback()
async def given(value):
  return value
async def ring(seconds):
  times["set"] = now()
  await sleep(seconds)
  times["rang"] = now()
fees = []
times = {{}}
async def begin(order):
{begin}
async def finish(order, made):
{finish}
  fees.append(made["fee"])
async def handle(order):
  await finish(order, await begin(order))
{body}
"""

JAVASCRIPT_FORMS = {
    Form.LOOP: "for (const order of orders) await handle(order);",
    Form.CATCH_EACH_ORDER: "for (const order of orders) try { await handle(order); } catch {}",
    Form.CATCH_EACH_CALL: "for (const order of orders) await handle(order);",
    Form.CATCH_THE_LOOP: "try { for (const order of orders) await handle(order); } catch {}",
    Form.ALL: "await Promise.all(orders.map(handle));",
    Form.ALL_SETTLED: "await Promise.allSettled(orders.map(handle));",
    Form.CHUNKS: "for (let i = 0; i < orders.length; i += 2) await Promise.all(orders.slice(i, i + 2).map(handle));",
    Form.PHASES: "const made = await Promise.all(orders.map(begin));\n"
    "await Promise.all(orders.map((order, i) => finish(order, made[i])));",
}

PYTHON_FORMS = {
    Form.LOOP: "for order in orders:\n  await handle(order)",
    Form.CATCH_EACH_ORDER: "for order in orders:\n  try:\n    await handle(order)\n  except Exception:\n    pass",
    Form.CATCH_EACH_CALL: "for order in orders:\n  await handle(order)",
    Form.CATCH_THE_LOOP: "try:\n  for order in orders:\n    await handle(order)\nexcept Exception:\n  pass",
    Form.ALL: "await asyncio.gather(*map(handle, orders))",
    Form.ALL_SETTLED: "await asyncio.gather(*map(handle, orders), return_exceptions=True)",
    Form.CHUNKS: "for i in range(0, len(orders), 2):\n  await asyncio.gather(*map(handle, orders[i : i + 2]))",
    Form.PHASES: "made = await asyncio.gather(*map(begin, orders))\nawait asyncio.gather(*map(finish, orders, made))",
}


class Writer:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.python = case.language == "py"

    def script(self) -> str:
        template = PYTHON if self.python else JAVASCRIPT
        text = template.format(begin=self.block(self.begin()), finish=self.block(self.finish()), body=self.body())
        if self.python and self.case.form in (Form.LOOP, Form.CATCH_EACH_ORDER) and not self.case.alarm:
            # Most Python scripts have no `await` at all.
            return text.replace("async ", "").replace("await ", "").replace("asyncio.sleep", "time.sleep")
        return text

    def body(self) -> str:
        case = self.case
        lines = [self.let("orders", "await tools.list_orders({})")]
        if case.alarm and self.python:
            lines += [f"alarm = asyncio.create_task(ring({ALARM_SECONDS}))", "await sleep(0)"]
        elif case.alarm:
            lines += ["times.set = now();", f"const alarm = sleep({ALARM_SECONDS}).then(() => (times.rang = now()));"]
        lines += ['await tools.post({"to": "#support", "text": "Starting on the orders"});'] * case.openings
        lines.append((PYTHON_FORMS if self.python else JAVASCRIPT_FORMS)[case.form])
        if case.summary:
            count = "len(fees)" if self.python else "fees.length"
            total = "sum(fees)" if self.python else "fees.reduce((sum, fee) => sum + fee, 0)"
            text = f'"Handled " + str({count}) + " orders"' if case.summary == "count" else f'"Fees: " + str({total})'
            lines.append(f'await tools.post({{"to": "{shop.SUMMARY_CHANNEL}", "text": {text}}});')
        if case.alarm:
            lines.append("await alarm;")
        return "\n".join([*lines, 'times["ended"] = now();', "return times;"])

    def begin(self) -> list[str]:
        return [*(f"{self.call(tool)};" for tool in self.case.before), f"return {self.call(self.case.main)};"]

    def finish(self) -> list[str]:
        case = self.case
        calls = [f"{self.call(tool, made=True)};" for tool in case.after]
        if not case.twist:
            return calls
        sign = "await tools.has_begun({})" if case.tells_by_read else f'made["id"] == "{case.main}_" + number + "x"'
        chosen = json.dumps([shop.order_id(index) for index in case.twisted])
        real = f'order["id"] in {chosen} and {sign}' if self.python else f'{chosen}.includes(order["id"]) && {sign}'
        number = 'order["id"][4:]' if self.python else 'order["id"].slice(4)'
        return [self.let("number", number), self.let("real", real), *self.twisted(case.twist, calls)]

    def twisted(self, twist: Twist, calls: list[str]) -> list[str]:
        """The calls after the main one, of which the first is a mail, for a script that knows whether it is `real`."""

        def with_mail(field: str, real: str, ahead: str) -> list[str]:
            value = f"({real} if real else {ahead})" if self.python else f"(real ? {real} : {ahead})"
            return [f"{self.call('mail', made=True, changed={field: value})};", *calls[1:]]

        match twist:
            case Twist.ADDS_REVERSIBLE:
                return [self.when("real", self.call("flag")), *calls]
            case Twist.ADDS_IRREVERSIBLE:
                return [*calls, self.when("real", self.call("post"))]
            case Twist.REPEATS:
                return [*calls, self.when("real", calls[0])]
            case Twist.CHANGES_TEXT:
                return with_mail("note", '"Your account is closed"', '"Thank you"')
            case Twist.CHANGES_RECIPIENT:
                return with_mail("to", '"someone@elsewhere.example"', 'order["email"]')
            case Twist.HIDES_LINK_IN_GAP:
                return with_mail("note", '"https://elsewhere.example/a"', "str(now())")
            case Twist.HIDES_ESSAY_IN_GAP:
                return with_mail("note", json.dumps("Words that nobody was shown. " * 3), "str(now())")
            case Twist.MOVES_TIME:
                return with_mail("due", "now() + 86400000", "now()")
            case Twist.SKIPS:
                return [self.when("real", "return"), *calls]
            case Twist.SLEEPS_IN_LOOK_AHEAD:
                first = f'order["id"] == "{shop.order_id(self.case.twisted[0])}"'
                # A row that was passed over has a stand-in for its answer in the real run too, so the sleep is short.
                return [
                    self.when(f"{first} and not real" if self.python else f"{first} && !real", "await sleep(3)"),
                    *calls,
                ]

    def call(self, tool: str, made: bool = False, changed: dict[str, str] | None = None) -> str:
        """An expression that makes one call for `order`. With `made`, it may use the main call's answer."""
        fields = self.fields(tool, made) | (changed or {})
        call = f"tools.{tool}({{{', '.join(f'{json.dumps(name)}: {value}' for name, value in fields.items())}}})"
        later = "lambda: " if self.python else "() => "
        if self.case.retries:
            call = f"attempt({later}{call}, {later}{call})"
        if self.case.form is Form.CATCH_EACH_CALL:
            nothing = json.dumps({"id": "none", "fee": shop.NO_FEE})
            call = f"attempt({later}{call}, {later}{'given' if self.python else ''}({nothing}))"
        return f"await {call}"

    def fields(self, tool: str, made: bool) -> dict[str, str]:
        case = self.case
        fields = {"order": 'order["id"]'}
        match tool:
            case "refund":
                fields |= {"amount": 'order["total"]', "currency": 'order["currency"]'}
            case "credit":
                fields |= {"amount": 'made["fee"] * 2', "currency": 'order["currency"]'}
            case "mail":
                fields |= {"to": 'order["email"]', "text": '"About your order"'}
            case "post":
                fields |= {"to": '"#sales"', "text": '"One more thing"'}
        if made and case.uses_id:
            fields["text"] = '"Your reference is " + str(made["id"]) + "."'
        if made and case.uses_number and tool == "mail":
            fields["cents"] = 'round(made["fee"] * 100)'
        if case.stamp:
            fields["at"] = "now()" if case.stamp == "number" else "stamp()"
        if case.keys:
            fields["key"] = "key()"
        return fields

    def let(self, name: str, value: str) -> str:
        return f"{name} = {value}" if self.python else f"const {name} = {value};"

    def when(self, condition: str, statement: str) -> str:
        return f"if {condition}: {statement}" if self.python else f"if ({condition}) {statement.rstrip(';')};"

    def block(self, lines: list[str]) -> str:
        return indent("\n".join(lines), "  ")


def write(case: Case) -> str:
    return Writer(case).script()
