import { sep } from 'node:path';
import { sortedUnique } from '../core/text.ts';
import { describeObject } from '../kube/objects.ts';
import type { CheckedObject, CheckReport } from '../simulator/check.ts';

/** In a SARIF message, `[text](target)` would be a link. */
const messageOf = (text: string): { text: string } => ({
  text: text.includes('](') ? text.replace(/[\\[\]]/g, '\\$&') : text,
});

function resultsOf(object: CheckedObject): object[] {
  const { file, line, kind, findings } = object;
  const artifactLocation = { uri: file.split(sep).map(encodeURIComponent).join('/') };
  return findings.map(({ hook, verdict, message, softened }) => ({
    ruleId: hook,
    level: verdict === 'deny' ? 'error' : 'warning',
    message: messageOf(`${describeObject({ kind, metadata: object })}: ${message}`),
    locations: [{ physicalLocation: { artifactLocation, region: { startLine: line } } }],
    suppressions: softened === 'exception' ? [{ kind: 'external', status: 'accepted' }] : undefined,
  }));
}

/** SARIF 2.1.0, which code hosts show beside the lines of a change. */
export function sarifOf({ objects, doubts }: CheckReport, version: string): object {
  const hooks = sortedUnique(objects.flatMap(({ findings }) => findings.map(({ hook }) => hook)));
  const notes = doubts.map((text) => ({ level: 'note', message: messageOf(text) }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'podless', version, rules: hooks.map((id) => ({ id })) } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications: notes }],
        results: objects.flatMap(resultsOf),
      },
    ],
  };
}
