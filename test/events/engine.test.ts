// The suites share one API server.
import { describe } from 'vitest';
import { useProxiedCluster } from './operator.ts';
import { adapters } from './suites/adapters.ts';
import { catchingUp } from './suites/catching-up.ts';
import { checkpoints } from './suites/checkpoints.ts';
import { failures } from './suites/failures.ts';
import { finalizers } from './suites/finalizers.ts';
import { latestState, references } from './suites/latest.ts';
import { listening } from './suites/listening.ts';
import { reconciling } from './suites/reconciling.ts';
import { schedules, startup } from './suites/timed.ts';
import { writes } from './suites/writes.ts';

const cluster = useProxiedCluster();

describe('onStartup', () => startup(cluster));
describe('schedule', () => schedules(cluster));
describe('watch', () => catchingUp(cluster));
describe('a checkpoint', () => checkpoints(cluster));
describe('a failure', () => failures(cluster));
describe('an operator', () => reconciling(cluster));
describe('the state that an operator gets', () => latestState(cluster));
describe('a referenced object', () => references(cluster));
describe("a hook's write", () => writes(cluster));
describe('a finalizer', () => finalizers(cluster));
describe('a run that listens', () => listening(cluster));
describe('for adapters', () => adapters(cluster));
