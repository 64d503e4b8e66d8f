import { cached } from 'podless';
import { afterEach, describe, expect, test, vi } from 'vitest';

describe('cached', () => {
  afterEach(() => vi.useRealTimers());

  test('shares a look-up, reuses it for its time, and keeps to its size', async () => {
    vi.useFakeTimers();
    let calls = 0;
    const lookUp = cached({ seconds: 60, size: 2 }, async (key) => key + ++calls);
    expect(await Promise.all([lookUp('a'), lookUp('a')])).toEqual(['a1', 'a1']);
    vi.advanceTimersByTime(59_000);
    expect(await lookUp('a')).toBe('a1');
    vi.advanceTimersByTime(1000);
    expect([await lookUp('a'), await lookUp('b'), await lookUp('c'), await lookUp('a')]).toEqual([
      'a2',
      'b3',
      'c4',
      'a5',
    ]);
  });

  test('remembers neither a failure nor a look-up that never ends', async () => {
    vi.useFakeTimers();
    const answers = [() => Promise.reject(new Error('down')), () => new Promise(() => {}), () => 'up'];
    const lookUp = cached({ seconds: 60 }, () => answers.shift()());
    await expect(lookUp('a')).rejects.toThrow('down');
    lookUp('a');
    vi.advanceTimersByTime(1000);
    expect(await lookUp('a')).toBe('up');
  });
});
