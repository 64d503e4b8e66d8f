// The JSON of `podless status --json` and of the page. The browser script uses it too, so it imports nothing of Node.
import type { Health } from '../health/status.ts';

export interface ComponentView extends Health {
  group: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** A nested Application is both a component of its parent and an entry of its own. */
export interface ApplicationView extends Health {
  namespace: string;
  name: string;
  ready: number;
  total: number;
  components: ComponentView[];
}

/** What the page shows of one cluster. */
export interface ClusterReport {
  /** Worst first. */
  applications: ApplicationView[];
  roots: string[];
  /** Time since the last successful run of `status`, by the function's clock. Absent before the first. */
  ageSeconds?: number;
  /** Why the last run failed, if it did. */
  failure?: string;
}

/** An Application stores the reasons of this many components, the worst ones. */
export const maxStoredReasons = 30;

export const invalidLink =
  'This link is incomplete, or has been replaced. Get a new one with "npx serverless page-url", or from "podless dev".';
