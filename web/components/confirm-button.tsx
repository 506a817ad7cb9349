import { useMutation } from "@tanstack/react-query";
import { useId, useRef, type ReactNode } from "react";
import { queryClient } from "../data/query-client.ts";
import { ErrorNotice } from "./placeholders.tsx";

interface ConfirmButtonProps {
  name: string;
  question: string;
  /** The dialog's text, which says what the action will do. */
  children: ReactNode;
  isDestructive?: boolean;
  onConfirm: () => Promise<unknown>;
}

/** A button that opens a confirmation dialog. If the action fails, the dialog stays open and shows the error. */
export function ConfirmButton({ name, question, children, isDestructive, onConfirm }: ConfirmButtonProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { mutate, reset, isPending, error } = useMutation({
    mutationFn: onConfirm,
    onSuccess() {
      dialog.current?.close();
      void queryClient.invalidateQueries();
    },
  });
  return (
    <>
      <button
        className={isDestructive ? "drastic" : undefined}
        aria-haspopup="dialog"
        onClick={() => dialog.current!.showModal()}
      >
        {name}
      </button>
      <dialog ref={dialog} aria-labelledby={id} onClose={reset}>
        <h2 id={id}>{question}</h2>
        <p>{children}</p>
        {error && <ErrorNotice error={error} />}
        <div className="buttons">
          <button onClick={() => dialog.current!.close()}>Cancel</button>
          <button
            className={isDestructive ? "primary drastic" : "primary"}
            disabled={isPending}
            onClick={() => mutate()}
          >
            {name}
          </button>
        </div>
      </dialog>
    </>
  );
}
