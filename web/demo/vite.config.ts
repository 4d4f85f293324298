import { defineConfig } from "vite";

const CONTENT_SECURITY_POLICY = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";

export default defineConfig({
  base: "./",
  build: { assetsInlineLimit: 0 },
  plugins: [
    {
      // The policy stops the page from sending a user's file to another origin. It is for builds only, because the dev
      // server needs inline styles.
      name: "content-security-policy",
      apply: "build",
      transformIndexHtml: () => [
        { tag: "meta", attrs: { "http-equiv": "Content-Security-Policy", content: CONTENT_SECURITY_POLICY } },
      ],
    },
  ],
});
