import { sep } from 'node:path';
import type { HookFinding } from '../admission/findings.ts';
import { ownPackage } from '../core/own-files.ts';
import { compareText } from '../core/text.ts';

export interface SarifResult {
  finding: HookFinding;
  /** The object, such as `Deployment shop/web`. */
  about: string;
  /** Relative to the working directory. Code hosts drop a result that has none. */
  file: string;
  line: number;
  /** Identifies the result from run to run, where its line does not. GitHub would merge the results of one line. */
  fingerprint?: string;
}

/** In a SARIF message, `[text](target)` would be a link. */
const messageOf = (text: string): { text: string } => ({
  text: text.includes('](') ? text.replace(/[\\[\]]/g, '\\$&') : text,
});

function resultOf({ finding, about, file, line, fingerprint }: SarifResult): object {
  const { hook, verdict, message, field, softened } = finding;
  const artifactLocation = { uri: file.toWellFormed().split(sep).map(encodeURIComponent).join('/') };
  const logicalLocations = [{ fullyQualifiedName: [about, field ?? []].flat().join(' '), kind: 'resource' }];
  return {
    ruleId: hook,
    level: verdict === 'deny' ? 'error' : 'warning',
    message: messageOf(`${about}: ${message}${field ? ` (at ${field})` : ''}`),
    locations: [{ physicalLocation: { artifactLocation, region: { startLine: line } }, logicalLocations }],
    partialFingerprints: fingerprint && { primaryLocationLineHash: fingerprint },
    suppressions: softened === 'exception' ? [{ kind: 'external', status: 'accepted' }] : undefined,
  };
}

/** A finding's `url` is any text, and a code host makes a link of this one. */
function helpUriOf(results: SarifResult[]): string | undefined {
  const urls = results.map(({ finding }) => URL.parse(finding.url ?? ''));
  return urls.find((url) => url?.protocol === 'https:' || url?.protocol === 'http:')?.href;
}

/**
 * SARIF 2.1.0, which code hosts show beside the lines of a change. `notes` are about the run as a whole, and `failures`
 * say why its results are incomplete.
 */
export function sarifOf(results: SarifResult[], notes: string[], failures: string[] = []): object {
  const rules = [...Map.groupBy(results, ({ finding }) => finding.hook)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([id, found]) => ({ id, helpUri: helpUriOf(found) }));
  const toolExecutionNotifications = [
    ...failures.map((text) => ({ level: 'error', message: messageOf(text) })),
    ...notes.map((text) => ({ level: 'note', message: messageOf(text) })),
  ];
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'podless', version: ownPackage().version, rules } },
        invocations: [{ executionSuccessful: failures.length === 0, toolExecutionNotifications }],
        results: results.map(resultOf),
      },
    ],
  };
}
