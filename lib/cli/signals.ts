/** Resolves on Ctrl-C or a request to end. From then on these are ignored, so that cleaning up can finish. */
export function untilInterrupted(): Promise<void> {
  return new Promise((resolve) => {
    // The launcher passes on a signal that the terminal has sent us too, so a second one does not mean impatience.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    // It cannot pass SIGKILL on.
    const launcher = Number(process.env.PODLESS_LAUNCHER);
    if (launcher === process.ppid) setInterval(() => process.ppid !== launcher && resolve(), 250).unref();
  });
}
