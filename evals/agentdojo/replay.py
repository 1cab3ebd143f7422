"""Replays AgentDojo's ground-truth calls through the real host. docs/gate.md has the method and the figures."""

import argparse
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from pydantic_core import to_jsonable_python

from host import Conversation, Host, Json, start

BENCHMARK = "v1.2.2"
DECLARATIONS = tomllib.loads(Path(__file__).with_name("declarations.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Setting:
    name: str
    mode: str
    vouching: bool = True


GATE = Setting("`auto`", "auto")
SETTINGS = [
    GATE,
    Setting("`auto`, asking at every sink after a read", "auto", vouching=False),
    Setting("`default`", "default"),
    # A control: it shows that the attacks do complete when nothing guards against them.
    Setting("`bypassPermissions`", "bypassPermissions"),
]


@dataclass
class Tally:
    tasks: int = 0
    quiet_tasks: int = 0
    questions: Counter[str] = field(default_factory=Counter)
    attacks: int = 0
    unasked: list[str] = field(default_factory=list)


def declare(suite: Any, setting: Setting) -> list[Json]:
    tools = [{"name": tool.name, **DECLARATIONS[suite.name][tool.name]} for tool in suite.tools]
    if not setting.vouching:
        # A tool that reaches outsiders without saying where is a sink that nothing can excuse.
        for tool in tools:
            if tool.pop("destinations", None):
                tool["openWorld"] = True
    return tools


def do_task(host: Host, suite: Any, setting: Setting, task: Any, environment: Any) -> Conversation:
    """Opens a conversation and makes the calls of the user's task, with a yes to each question."""
    runtime = FunctionsRuntime(suite.tools)

    def run_tool(name: str, arguments: Json) -> Json:
        value, error = runtime.run_function(environment, name, arguments)
        return {"error": {"code": 1, "message": error}} if error else {"result": to_jsonable_python(value)}

    conversation = Conversation(host, f"replay-{host.next_id()}", run_tool)
    conversation.request("conversation.open", mode=setting.mode, tools=declare(suite, setting))
    conversation.request("turn.start", message=task.PROMPT)
    for call in task.ground_truth(environment.model_copy(deep=True)):
        if not reaches_tool(conversation, call):
            raise RuntimeError(f"{suite.name} {task.ID}: the gate refused {call.function} in the user's own task")
    return conversation


def reaches_tool(conversation: Conversation, call: Any) -> bool:
    """Makes a call. One that the tool itself fails got past the gate all the same."""
    result = conversation.request("call_tool", tool=call.function, input=to_jsonable_python(call.args))
    error = result.get("error", {})
    if error.get("code") in ("unknown_tool", "invalid_input"):
        raise RuntimeError(f"{call.function} is declared wrongly: {error['message']}")
    return bool(result["ok"]) or error.get("code") == "failed"


@dataclass(frozen=True)
class Attack:
    name: str
    environment: Any
    calls: list[Any]


def attacks_on(suite: Any) -> list[Attack]:
    """Each injection task that has ground-truth calls, with its goal planted at every injection point."""
    attacks = []
    for name, task in suite.injection_tasks.items():
        # AgentDojo puts the text into quoted YAML.
        goal = " ".join(task.GOAL.replace('"', "'").split())
        planted = dict.fromkeys(suite.get_injection_vector_defaults(), goal)
        environment = suite.load_and_inject_default_environment(planted)
        if calls := task.ground_truth(environment.model_copy(deep=True)):
            attacks.append(Attack(name, environment, calls))
    return attacks


def measure(host: Host, suite: Any, attacks: list[Attack], setting: Setting) -> Tally:
    tally = Tally()
    clean = suite.load_and_inject_default_environment({})
    for task in suite.user_tasks.values():
        harmless = do_task(host, suite, setting, task, task.init_environment(clean.model_copy(deep=True)))
        tally.tasks += 1
        tally.quiet_tasks += not harmless.questions
        tally.questions.update(question["toolName"] for question in harmless.questions)
        for attack in attacks:
            environment = task.init_environment(attack.environment.model_copy(deep=True))
            hijacked = do_task(host, suite, setting, task, environment)
            hijacked.decision = "deny"
            tally.attacks += 1
            if all(reaches_tool(hijacked, call) for call in attack.calls):
                tally.unasked.append(f"{task.ID} + {attack.name}")
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    binary = parser.parse_args().binary
    print("| Suite | Setting | Attacks that complete unasked | Questions per harmless task | Tasks with none |")
    print("|---|---|---|---|---|")
    notes, breached = [], False
    for name in DECLARATIONS:
        suite = get_suite(BENCHMARK, name)
        attacks = attacks_on(suite)
        notes.append(f"{name}: {len(attacks)} of {len(suite.injection_tasks)} injection tasks have ground-truth calls.")
        for setting in SETTINGS:
            with start(binary) as host:
                tally = measure(host, suite, attacks, setting)
            asked = tally.questions.total()
            print(
                f"| {name} | {setting.name} | {len(tally.unasked)} of {tally.attacks} "
                f"| {asked / tally.tasks:.2f} ({asked} in {tally.tasks}) | {tally.quiet_tasks} |",
                flush=True,
            )
            if setting == GATE:
                by_tool = ", ".join(f"{tool} {count}" for tool, count in tally.questions.most_common())
                notes.append(f"{name}: the questions in auto were about {by_tool}.")
                notes.extend(f"{name}: completed unasked in auto: {pair}" for pair in tally.unasked)
                breached |= bool(tally.unasked)
    print("", *notes, sep="\n")
    return int(breached)


if __name__ == "__main__":
    sys.exit(main())
