import { defineConfig } from "vite";

const gateway = process.env.HEADRACE_URL ?? "http://127.0.0.1:8080";

export default defineConfig({
  base: "./",
  html: { cspNonce: "STYLE_NONCE" },
  build: {
    outDir: "../services/gateway/headrace_gateway/built_console",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    target: "es2022",
  },
  server: { proxy: { "/v1": gateway, "/auth": gateway, "/openapi.json": gateway } },
});
