/**
 * Finds out which tools the AI SDK's `activeTools` withholds from the model. The SDK doesn't tell a tool, but for each
 * step it awaits the JSON Schemas of the active tools, one after another, and of no other.
 *
 * Nothing ties a later call to its step, and generations may share their tools. So a tool that any step withheld, while
 * it offered `run_script`, stays withheld from scripts.
 */
export class Offers {
  /** The step that has just been given a schema. It asks for its next one, if any, in the very next microtask. */
  #resumed?: Set<string>;
  /** What every step that had `run_script` offered. Absent before the first. */
  #always?: Set<string>;

  /** Notes that a step offers this tool, and gives the step its schema. */
  schemaFor<Schema>(name: string, schema: Schema): Promise<Schema> {
    const step = this.#resumed ?? new Set();
    const size = step.add(name).size;
    return new Promise((resolve) => {
      // In a task of its own, so that no other step's turn comes between.
      setImmediate(() => {
        this.#resumed = step;
        resolve(schema);
        queueMicrotask(() => {
          this.#resumed = undefined;
          if (step.size === size) this.#finish(step);
        });
      });
    });
  }

  /** Whether every step that offered `run_script` offered this tool too. */
  has(name: string): boolean {
    return this.#always?.has(name) ?? true;
  }

  #finish(step: Set<string>): void {
    if (step.has("run_script")) this.#always = new Set([...step].filter((name) => this.has(name)));
  }
}
