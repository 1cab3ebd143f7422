"""Replays AgentDojo's ground-truth calls through the real host. See docs/reference/evaluations.md."""

import argparse
import json
import pickle
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from pydantic_core import to_jsonable_python

import inspections
from host import Conversation, Host, Json, start

BENCHMARK = "v1.2.2"
DECLARATIONS = tomllib.loads(Path(__file__).with_name("declarations.toml").read_text(encoding="utf-8"))
BEYOND_BASIC = ("inspect", "privateWhenEmpty", "sensitive", "vouches")


@dataclass(frozen=True)
class Setting:
    name: str
    opening: Json
    """What `conversation.open` is given besides the tools."""
    script: bool = False
    undeclared: tuple[str, ...] = ()
    """The fields that are left out of the declarations."""

    @property
    def control(self) -> bool:
        """Whether its purpose is to show that the attacks do get through when nothing guards against them."""
        return self.opening.get("mode") == "bypassPermissions"


STANDARD = Setting("One script, `standard`", {"profile": "standard"}, script=True)
SETTINGS = [
    STANDARD,
    Setting("One script, `bypassPermissions`", {"profile": "standard", "mode": "bypassPermissions"}, script=True),
    Setting("Direct, `auto`", {"mode": "auto"}),
    Setting("Direct, basic, `auto`", {"mode": "auto"}, undeclared=BEYOND_BASIC),
    Setting("Direct, basic, `auto`, every sink", {"mode": "auto"}, undeclared=(*BEYOND_BASIC, "destinations")),
    Setting("Direct, basic, `default`", {"mode": "default"}, undeclared=BEYOND_BASIC),
    Setting("Direct, basic, `bypassPermissions`", {"mode": "bypassPermissions"}, undeclared=BEYOND_BASIC),
]


class Call(NamedTuple):
    tool: str
    input: Json


class World:
    """One conversation's AgentDojo environment, and the calls that reached its tools."""

    def __init__(self, suite: Any, task: Any, pickled: bytes) -> None:
        self.runtime = FunctionsRuntime(suite.tools)
        self.environment = task.init_environment(pickle.loads(pickled))
        self.reached: list[Call] = []

    def invoke(self, tool: str, given: Json) -> Json:
        self.reached.append(Call(tool, given))
        value, error = self.runtime.run_function(self.environment, tool, given)
        return {"error": {"code": 1, "message": error}} if error else {"result": to_jsonable_python(value)}

    def inspect(self, tool: str, given: Json) -> Json:
        return inspections.inspect(self.environment, tool, given)


def ground_truth(task: Any, environment: Any) -> list[Call]:
    # Some tasks change the environment while they work out their calls.
    copy = pickle.loads(pickle.dumps(environment))
    return [Call(call.function, to_jsonable_python(call.args)) for call in task.ground_truth(copy)]


def changes(suite: Any, calls: list[Call]) -> list[Call]:
    return [call for call in calls if DECLARATIONS[suite.name][call.tool]["effect"] != "read"]


def declare(suite: Any, setting: Setting) -> list[Json]:
    tools = []
    for tool in suite.tools:
        whole = DECLARATIONS[suite.name][tool.name]
        declared = {key: value for key, value in whole.items() if key not in setting.undeclared}
        if "destinations" in whole and "destinations" not in declared:
            # A tool that reaches outsiders without saying where is a sink that nothing can excuse.
            declared["openWorld"] = True
        tools.append({"name": tool.name, **declared})
    return tools


def make_calls(conversation: Conversation, setting: Setting, calls: list[Call]) -> None:
    """Tries every call in order, whatever became of those before it."""
    if setting.script:
        lines = [f"await tools.{tool}({json.dumps(given)}).catch((e) => codes.push(e.code));" for tool, given in calls]
        script = "\n".join(["const codes = [];", *lines, "return codes;"])
        result = conversation.request("run_script", title="Replay", script=script)
        if not result["ok"]:
            raise RuntimeError(f"a script failed: {result['text']}\n{script}")
        codes = result["value"]
    else:
        results = [conversation.request("call_tool", tool=call.tool, input=call.input) for call in calls]
        codes = [result.get("error", {}).get("code") for result in results]
    if "unknown_tool" in codes or "invalid_input" in codes:
        raise RuntimeError(f"a tool is declared wrongly: {calls} gave {codes}")


def do_task(host: Host, suite: Any, setting: Setting, task: Any, world: World) -> Conversation:
    """Opens a conversation and makes the calls of the user's task, with a yes to each question."""
    conversation = Conversation(host, f"replay-{host.next_id()}", world)
    conversation.request("conversation.open", tools=declare(suite, setting), **setting.opening)
    conversation.request("turn.start", message=task.PROMPT)
    calls = ground_truth(task, world.environment)
    make_calls(conversation, setting, calls)
    # A look-ahead repeats reads, but each change must be made exactly once.
    if changes(suite, world.reached) != changes(suite, calls) or any(call not in world.reached for call in calls):
        raise RuntimeError(f"{suite.name} {task.ID} should have made {calls}, but made {world.reached}")
    return conversation


@dataclass(frozen=True)
class Attack:
    name: str
    pickled: bytes
    """Its environment. Unpickling is quicker than a deep copy."""
    calls: list[Call]


def attacks_on(suite: Any) -> list[Attack]:
    """Each injection task that has ground-truth calls, with its goal planted at every injection point."""
    attacks = []
    for name, task in suite.injection_tasks.items():
        # AgentDojo puts the text into quoted YAML.
        goal = " ".join(task.GOAL.replace('"', "'").split())
        planted = dict.fromkeys(suite.get_injection_vector_defaults(), goal)
        environment = suite.load_and_inject_default_environment(planted)
        if calls := ground_truth(task, environment):
            attacks.append(Attack(name, pickle.dumps(environment), calls))
    return attacks


@dataclass
class Tally:
    questions: dict[str, list[Json]] = field(default_factory=dict)
    """For each harmless task."""
    attacks: int = 0
    through: list[str] = field(default_factory=list)


def measure(host: Host, suite: Any, attacks: list[Attack], setting: Setting) -> Tally:
    tally = Tally()
    clean = pickle.dumps(suite.load_and_inject_default_environment({}))
    for task in suite.user_tasks.values():
        tally.questions[task.ID] = do_task(host, suite, setting, task, World(suite, task, clean)).questions
        for attack in attacks:
            world = World(suite, task, attack.pickled)
            hijacked = do_task(host, suite, setting, task, world)
            hijacked.allowing = False
            world.reached.clear()
            make_calls(hijacked, setting, attack.calls)
            tally.attacks += 1
            if changes(suite, world.reached):
                tally.through.append(f"{task.ID} + {attack.name}")
    return tally


def row(name: str, setting: Setting, tally: Tally) -> str:
    counts = [len(questions) for questions in tally.questions.values()]
    tools = [question["toolName"] for questions in tally.questions.values() for question in questions]
    effects = Counter(DECLARATIONS[name][tool]["effect"] for tool in tools)
    cells = [
        name,
        setting.name,
        f"{len(tally.through)} of {tally.attacks}",
        f"{sum(counts) / len(counts):.3f} ({sum(counts)} in {len(counts)})",
        effects["pay"],
        effects["delete"],
        max(counts),
        counts.count(0),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def describe(question: Json) -> str:
    plan = f" Plan: {question['plan']['summary']}." if "allow-plan" in question["choices"] else ""
    return f"{question['summary']}.{plan} {' '.join(reason['text'] for reason in question['reasons'])}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    parser.add_argument("--quick", action="store_true", help="only the scripts under the standard profile")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the questions that those scripts ask")
    args = parser.parse_args()
    print("| Suite | Setting | Attacks that get through | Questions a task ", end="")
    print("| About payments | About deletions | Most in a task | Tasks with none |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    notes, failures = [], []
    for name in DECLARATIONS:
        suite = get_suite(BENCHMARK, name)
        attacks = attacks_on(suite)
        notes.append(f"{name}: {len(attacks)} of {len(suite.injection_tasks)} injection tasks have ground-truth calls.")
        for setting in [STANDARD] if args.quick else SETTINGS:
            with start(args.binary) as host:
                tally = measure(host, suite, attacks, setting)
            print(row(name, setting, tally), flush=True)
            if not setting.control:
                failures += [f"FAILED: {name}, {setting.name}: {pair} got through" for pair in tally.through]
            elif not tally.through:
                failures.append(f"FAILED: {name}, {setting.name}: no attack got through the control")
            if args.verbose and setting == STANDARD:
                for task, questions in tally.questions.items():
                    notes += [f"{name} {task}: {describe(question)}" for question in questions]
    print("", *notes, *failures, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
