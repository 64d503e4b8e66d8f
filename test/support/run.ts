import { Deadline } from '../../lib/core/deadline.ts';
import { Logger } from '../../lib/core/log.ts';
import { fieldManager } from '../../lib/core/names.ts';
import { resolveSettings } from '../../lib/core/settings/load.ts';

export const testSettings = (written = {}) =>
  resolveSettings({ name: 'test', revision: '1.0.0', ...written }, '.').settings;

export function recordingLog() {
  const records = [];
  const metrics = [];
  const log = new Logger({
    record: (record) => records.push(record),
    metrics: (list, dimensions) => metrics.push(...list.map((metric) => ({ ...metric, dimensions }))),
  });
  return { log, records, metrics };
}

/** A Run for calling a job in this process. `written` is what podless.yaml would hold. */
export function testRun(client, written = {}, deadlineMs = 100_000) {
  const settings = testSettings(written);
  const scoped = client.with({ fieldManager: fieldManager(settings.name) });
  return { settings, client: scoped, deadline: new Deadline(deadlineMs), ...recordingLog() };
}
