import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["pkg", "target"] },
  js.configs.recommended,
  { files: ["www/page.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  {
    files: ["www/worker.js"],
    languageOptions: { sourceType: "script", globals: { ...globals.worker, wasm_bindgen: "readonly" } },
  },
  { files: ["native/server/portal/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
