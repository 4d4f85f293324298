import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { spawnTrainer, createTempFile, runTrainer } from "../trainer.ts";

const commandListing = runTrainer("--help").split("Commands:\n")[1]?.split("\n\n")[0] ?? "";
const commands = (commandListing.match(/(?<=^ {2})\w+/gm) ?? []).filter((command) => command !== "help");
const helpByCommand = new Map(commands.map((command) => [command, runTrainer(command, "--help")]));
const parseFlagNames = (help: string): string[] => help.match(/(?<=^ {2}(?:-\w,| {3}) --)[\w-]+/gm) ?? [];

test("every command's help has examples, which use only its own flags", () => {
  assert.ok(commands.includes("fill") && commands.includes("manual"), commandListing);
  for (const [command, help] of helpByCommand) {
    const examples = help.split(/^Examples?:\n/m)[1] ?? "";
    assert.ok(examples.startsWith(`  trainer ${command}`), command);
    for (const flag of examples.match(/(?<= --)[\w-]+/g) ?? []) assert.ok(parseFlagNames(help).includes(flag), flag);
  }
});

test("the manual is one page, with each command's flags and examples", () => {
  const page = runTrainer("manual").replaceAll("\\-", "-");
  assert.equal(page.match(/^\.TH trainer 1/gm)?.length, 1);
  const sections = page.split(/^\.SH /m);
  for (const [command, help] of helpByCommand) {
    const section = sections.find((text) => text.startsWith(`"TRAINER ${command.toUpperCase()}"`)) ?? "";
    assert.match(section, new RegExp(`^ +trainer ${command}`, "m"));
    for (const flag of parseFlagNames(help)) assert.ok(section.includes(`\\fB--${flag}\\fR`), `${command} --${flag}`);
  }
});

test("each shell's completions contain every command and flag", () => {
  const tokens = [...commands, ...helpByCommand.values().flatMap(parseFlagNames)];
  for (const shell of ["bash", "zsh", "fish", "powershell", "elvish"]) {
    const script = runTrainer("completions", shell);
    for (const token of tokens) assert.ok(script.includes(token), `${shell}: ${token}`);
  }
  const { status, stderr } = spawnTrainer(["completions", "teletype"]);
  assert.equal(status, 2);
  assert.match(stderr, /possible values: bash/);
});

if (process.platform === "linux") {
  test("bash completes a command, a flag and a flag's value", () => {
    const script = createTempFile("trainer.bash", runTrainer("completions", "bash"));
    const completionCall = `source "$0"; COMP_WORDS=(trainer "$@"); COMP_CWORD=$#
      _trainer trainer "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"; echo -n "\${COMPREPLY[*]}"`;
    const getCompletions = (...tokens: string[]) =>
      execFileSync("bash", ["-c", completionCall, script, ...tokens], { encoding: "utf8" });
    assert.equal(getCompletions("fo"), "forecast");
    assert.equal(getCompletions("fill", "--max"), "--max-gap");
    assert.equal(getCompletions("fill", "--effort", "th"), "thorough");
  });
}
