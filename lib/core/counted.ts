export { counted } from './text.ts';
