import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { queryClient } from "./data/query-client.ts";
import { embeddedReport } from "./data/embedded-report.ts";
import { watchSignInLinks } from "./data/session.ts";
import "./styles/base.css";
import "./styles/navigation.css";
import "./styles/components.css";
import "./styles/tables.css";
import "./styles/views.css";

if (!embeddedReport) watchSignInLinks();

createRoot(document.getElementById("page")!).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
