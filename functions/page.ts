import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { type PageHandler, page } from '../lib/aws/lambda/page.ts';

export const createHandler = (bundle: Bundle): PageHandler => page(bundle);
