import { readFileSync } from "node:fs";
import js from "@eslint/js";
import globals from "globals";

const unchecked = readFileSync(new URL(".ci/unchecked-javascript", import.meta.url), "utf8");

export default [
  { ignores: [".venv*/", ...unchecked.trim().split("\n")] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
];
