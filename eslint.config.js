import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["pkg", "target"] },
  js.configs.recommended,
  {
    // These share one scope, in which tsc finds what is undefined.
    files: ["www/script/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["www/worker.js"],
    languageOptions: { sourceType: "script", globals: { ...globals.worker, wasm_bindgen: "readonly" } },
  },
  { files: ["native/server/portal/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "benches/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
