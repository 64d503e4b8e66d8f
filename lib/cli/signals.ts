/** Resolves on Ctrl-C or a request to end. From then on these are ignored, so that cleaning up can finish. */
export function untilInterrupted(): Promise<void> {
  return new Promise((resolve) => {
    // The launcher passes on a signal that the terminal has sent us too, so one Ctrl-C can arrive twice.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
    // The launcher cannot pass SIGKILL on, so its death has to be noticed.
    const launcher = Number(process.env.PODLESS_LAUNCHER);
    if (launcher === process.ppid) setInterval(() => process.ppid !== launcher && resolve(), 250).unref();
  });
}
