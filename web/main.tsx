import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { queryClient } from "./data/query-client.ts";
import { report } from "./data/report.ts";
import { watchForLinks } from "./data/session.ts";
import "./styles/base.css";
import "./styles/navigation.css";
import "./styles/parts.css";
import "./styles/tables.css";
import "./styles/views.css";

if (!report) watchForLinks();

createRoot(document.getElementById("page")!).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
