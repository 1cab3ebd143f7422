// What the example scripts use of a script's globals, for editors and the type checker.

declare const tools: {
  Glob(input: { pattern: string }): Promise<string[]>;
  Read(input: { file_path: string }): Promise<string>;
  Move(input: { from: string; to: string }): Promise<unknown>;
};
declare function progress(done: number, total?: number, label?: string): void;
declare function note(text: string): void;
