/** The server words its notes for the CLI. Here they name the page's controls instead of flags. */
import { sentence } from "../format";

/** A longer phrase comes before one that it begins with. */
const CONTROLS = new Map([
  ["--step, --since or --until", "the Step filter"],
  ["--step, --group and --op", "the Step, Group and Operator filters"],
  ["--op all_reduce", "the Operator filter, set to all_reduce,"],
  ["such as --group", "such as"],
  ["--step", "the Step filter"],
  ["--group", "the Group filter"],
  ["--op", "the Operator filter"],
  ["--rank", "the Rank filter"],
  ["--by rank shows", "the Rank filter shows"],
  ["--inner", "the box Inner traffic"],
  ["--memory host", "the Memory filter"],
  ["--all", "the box Include old jobs"],
]);

/** Quoted text is a command or a user's name, and is matched so that it stays as it is. */
const FLAG = new RegExp(
  String.raw`(?<=^|[\s(])(?:'[^']*'|(?:${[...CONTROLS.keys()].join("|")}|--[a-z-]+)(?=$|[\s,.;]))`,
  "g",
);

/** A note, an error or advice as a sentence. A flag that has no control is said to be the CLI's. */
export function reworded(clause: string): string {
  const instead = (found: string) =>
    CONTROLS.get(found) ?? (found.startsWith("'") ? found : `the CLI's ${found}`);
  return sentence(clause.replace(FLAG, instead));
}
