import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { signIn, useSession } from "../data/session.ts";
import { PageHeading } from "../components/primitives.tsx";
import { ErrorNotice } from "../components/placeholders.tsx";
import { CopyableText } from "../components/text.tsx";

export function SignInView() {
  const [token, setToken] = useState("");
  const { mutate, isPending, error } = useMutation({ mutationFn: signIn, gcTime: 0 });
  const { problem } = useSession();
  const shown = error ?? problem;
  return (
    <div className="card sign-in">
      <PageHeading title="Sign in" />
      {shown && <ErrorNotice error={shown} />}
      <p>On a machine that is logged in to this cluster, run this and open the link that it prints:</p>
      <CopyableText
        text={["howdah ui", ...(/job_\d+_\d+$/.exec(location.pathname) ?? [])].join(" ")}
        what="the command"
      />
      <form
        onSubmit={(event) => {
          event.preventDefault();
          mutate(token.trim().replace(/^HOWDAH_TOKEN=/, ""));
        }}
      >
        <label htmlFor="token">Or use your token</label>
        <div className="buttons">
          <input
            id="token"
            type="password"
            autoComplete="off"
            placeholder="hwd_…"
            required
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
          <button className="primary" disabled={isPending}>
            Sign in
          </button>
        </div>
      </form>
    </div>
  );
}
