import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { signIn, useSession } from "../data/session.ts";
import { Heading } from "../parts/basics.tsx";
import { Problem } from "../parts/states.tsx";
import { Copyable } from "../parts/text.tsx";

export function SignIn() {
  const [token, setToken] = useState("");
  const { mutate, isPending, error } = useMutation({ mutationFn: signIn, gcTime: 0 });
  const { problem } = useSession();
  const shown = error ?? problem;
  return (
    <div className="card sign-in">
      <Heading title="Sign in" />
      {shown && <Problem error={shown} />}
      <p>On a machine that is logged in to this cluster, run this and open the link that it prints:</p>
      <Copyable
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
