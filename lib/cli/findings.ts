import type { HookFinding } from '../admission/findings.ts';
import { describeFinding } from '../admission/review.ts';
import { paint, plain } from '../core/terminal.ts';

/** Keeps text from an object from posing as another line of output, or as a CI command. */
export const oneLine = (text: string): string => plain(text).replaceAll('\n', '\\n');

export function findingLine(about: string, finding: HookFinding): string {
  const label = finding.verdict === 'deny' ? paint('red', 'denied') : paint('yellow', 'warning');
  return `${oneLine(about)}: ${label}: ${oneLine(describeFinding(finding))}`;
}
