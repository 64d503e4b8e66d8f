import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { type WebhookHandler, webhook } from '../lib/aws/lambda/webhook.ts';
import { conversionWebhook } from '../lib/conversion/webhook.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';

export const createHandler = (bundle: Bundle): WebhookHandler =>
  webhook('convert', bundle, conversionWebhook(hooksRunBy('convert', bundle.hooks)));
