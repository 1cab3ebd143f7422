import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

export default defineConfig(
  // The clients and the web component are packages with their own configuration.
  globalIgnores(["target", "clients", "ui-events/web", "**/.venv"]),
  // These share their names with an example that isn't in them yet.
  globalIgnores(["tests/docs/fixtures/around"]),
  js.configs.recommended,
  ts.configs.recommended,
  { ignores: ["runtime/js/**"], languageOptions: { globals: globals.node } },
  // The worker's modules take the built-ins from `primordials` under their usual names.
  { files: ["runtime/js/**"], rules: { "no-redeclare": ["error", { builtinGlobals: false }] } },
  // Scripts use what `load` gives as they would use what `JSON.parse` gives, without a cast.
  { files: ["scripts/src/toolbox/api/globals.d.ts"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
);
