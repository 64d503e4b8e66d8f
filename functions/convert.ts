import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import type { HttpHandler } from '../lib/aws/lambda/http.ts';
import { webhook } from '../lib/aws/lambda/webhook.ts';
import { conversionWebhook } from '../lib/conversion/webhook.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';

export const createHandler = (bundle: Bundle): HttpHandler =>
  webhook('convert', bundle, conversionWebhook(hooksRunBy('convert', bundle.hooks)));
