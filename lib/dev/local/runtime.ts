// Stands in for Lambda's Node runtime: a child process that loads one packaged function and answers invocations.
import { pathToFileURL } from 'node:url';

export interface InvokeMessage {
  id: number;
  event: unknown;
  /** When Lambda would end the call, in epoch milliseconds. */
  endsAt: number;
}

export type AnswerMessage = { id: number; result: unknown } | { id: number; error: string };

const loading = import(pathToFileURL(process.argv[2] as string).href);

process.on('message', async ({ id, event, endsAt }: InvokeMessage) => {
  const context = { awsRequestId: String(id), getRemainingTimeInMillis: () => endsAt - Date.now() };
  try {
    const result = await (await loading).handler(event, context);
    process.send?.({ id, result } satisfies AnswerMessage);
  } catch (error) {
    process.send?.({ id, error: error instanceof Error ? error.message : String(error) } satisfies AnswerMessage);
  }
});
process.on('disconnect', () => process.exit());
