export { compareText, sortedUnique } from './text.ts';
