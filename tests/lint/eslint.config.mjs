import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "max-len": ["error", 125] } },
  { files: ["relay/**"], languageOptions: { globals: globals.browser } },
  { ignores: ["relay/**"], languageOptions: { globals: globals.node } },
];
