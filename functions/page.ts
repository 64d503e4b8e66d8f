export { page as createHandler } from '../lib/aws/lambda/page.ts';
