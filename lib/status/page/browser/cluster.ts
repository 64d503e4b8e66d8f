/** Fetches one cluster's report, and says in plain words when it is no longer current. */
import { type ClusterReport, invalidLink } from '../../report.ts';

const fetchTimeoutMs = 35_000;
/** The status function runs each minute. */
const stoppedAfterSeconds = 300;
/** A hidden tab refreshes each minute, so a longer gap means that the machine slept or the tab was frozen. */
const unrefreshedAfterMs = 150_000;

export interface Cluster {
  name: string;
  report?: ClusterReport;
  receivedAt: number;
  /** Why the last fetch failed. */
  error?: string;
  fetching?: boolean;
}

async function fetchReport(name: string): Promise<ClusterReport | string> {
  const url = location.pathname.replace(/\/?$/, '/clusters/') + name;
  const response = await fetch(url, { signal: AbortSignal.timeout(fetchTimeoutMs) });
  // A gateway or a proxy may answer in the function's place, with anything.
  const answer = await response.json().catch(() => undefined);
  if (response.ok && Array.isArray(answer?.applications)) return answer;
  if (answer?.kind !== 'Status') return `The server gave no report (HTTP ${response.status}).`;
  return response.status === 403 ? invalidLink : `The cluster could not be read: ${answer.message}.`;
}

export const unreachable = 'The server cannot be reached.';

export async function refresh(cluster: Cluster): Promise<void> {
  if (cluster.fetching) return;
  cluster.fetching = true;
  const answer = await fetchReport(cluster.name).catch((error: Error) =>
    error.name === 'TimeoutError' ? 'The server did not answer in time.' : unreachable,
  );
  cluster.fetching = false;
  if (typeof answer === 'string') cluster.error = answer;
  else Object.assign(cluster, { report: answer, receivedAt: Date.now(), error: undefined });
}

/** The time since the last successful run of the status function. */
export const ageSeconds = ({ report, receivedAt }: Cluster): number | undefined =>
  report?.ageSeconds === undefined ? undefined : report.ageSeconds + (Date.now() - receivedAt) / 1000;

/** Why the rows may be old. It holds no running time, since a screen reader announces each change of it. */
export function whyOld({ report, receivedAt, error }: Cluster): string | undefined {
  if (!report) return error;
  const since = `These rows are old: they were last refreshed at ${new Date(receivedAt).toLocaleString()}.`;
  if (error) return `${error} ${since}`;
  if (Date.now() - receivedAt > unrefreshedAfterMs) return since;
  if (report.ageSeconds === undefined)
    return 'The status function has not had a successful run, so these rows may be old.';
  if (report.ageSeconds < stoppedAfterSeconds) return undefined;
  return 'The status function has had no successful run for over 5 minutes, so these rows may be old. Run "podless doctor" to see why.';
}
