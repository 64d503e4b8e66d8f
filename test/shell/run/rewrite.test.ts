import { describe, expect, test } from 'vitest';
import { relocate } from '../../../lib/shell/run/rewrite.ts';

describe("absolute paths of shell-operator's image", () => {
  const moved = (text) => relocate(text, '/R', new Set(['common', 'a.sh']));

  test.each([
    'source @/shell_lib.sh',
    '. "@/hooks/common/fn.sh"',
    'for f in @/frameworks/shell/*.sh',
    'cd @/hooks',
    'x=$(@/hooks/a.sh)',
    'source @/hooks/$name',
    'dir=${DIR:-@/hooks}',
    'PATH=$PATH:@/hooks/common',
    "sys.path.append('@/hooks/common')",
    'source $FRAMEWORK_DIR/shell_lib.sh "$FRAMEWORK_DIR"/shell_lib.sh ${X}/hooks/a.sh',
    'curl https://example.com/hooks/a.sh "$URL"/hooks/a.sh /hooks/unknown /hooksmith',
    'mountPath: /hooks',
    '{"path": "/hooks"}',
  ])('%s', (marked) => {
    expect(moved(marked.replaceAll('@', ''))).toBe(marked.replaceAll('@', '/R'));
  });
});
