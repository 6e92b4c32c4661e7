import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.text.Normalizer;
import java.util.*;
import java.util.zip.GZIPInputStream;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.MMapDirectory;

/**
 * Exact Jaccard top-k on Lucene, on one thread.
 *
 * <pre>
 * index PAIRS DIR   indexes and stores the pairs
 * merge DIR         merges the index to one segment, which is fastest to search
 * serve DIR         answers lines of "STRATEGY K LOW HIGH COUNT", each followed by COUNT queries
 * </pre>
 */
public class LuceneBaseline {
  public static void main(String[] args) throws IOException {
    switch (args[0]) {
      case "index" -> index(Path.of(args[1]), Path.of(args[2]));
      case "merge" -> merge(Path.of(args[1]));
      default -> serve(Path.of(args[1]));
    }
  }

  /** rgfast's word rule, as far as the benchmark's corpora need it. */
  static Set<String> splitWords(String raw) {
    String text = Normalizer.normalize(raw, Normalizer.Form.NFKC).toLowerCase(Locale.ROOT);
    text = text.replace("\u00df", "ss").replace('\u03c2', '\u03c3');
    Set<String> words = new HashSet<>();
    int start = 0;
    for (int offset = 0, next; offset < text.length(); offset = next) {
      int code = text.codePointAt(offset);
      next = offset + Character.charCount(code);
      int type = Character.getType(code);
      boolean inWord = type >= Character.UPPERCASE_LETTER && type <= Character.OTHER_NUMBER;
      inWord &= code < 0xFE00 || code > 0xFE0F;
      boolean isStandalone =
          inWord && code >= 0x3005 && (code <= 0x30FF || Character.isIdeographic(code));
      if (inWord && !isStandalone) continue;
      if (start < offset) words.add(text.substring(start, offset));
      if (isStandalone) words.add(text.substring(offset, next));
      start = next;
    }
    if (start < text.length()) words.add(text.substring(start));
    return words;
  }

  static final class WordStream extends TokenStream {
    final CharTermAttribute term = addAttribute(CharTermAttribute.class);
    Iterator<String> words;

    @Override
    public boolean incrementToken() {
      if (!words.hasNext()) return false;
      clearAttributes();
      term.append(words.next());
      return true;
    }
  }

  static IndexWriter openWriter(Path directory, IndexWriterConfig.OpenMode mode) throws IOException {
    // This merge policy keeps documents in order, so a document's number is its id.
    IndexWriterConfig config = new IndexWriterConfig().setMergePolicy(new LogByteSizeMergePolicy());
    config.setOpenMode(mode).setRAMBufferSizeMB(1024).setUseCompoundFile(false);
    return new IndexWriter(new MMapDirectory(directory), config);
  }

  static void index(Path pairs, Path directory) throws IOException {
    FieldType wordsType = new FieldType();
    wordsType.setIndexOptions(IndexOptions.DOCS);
    wordsType.setOmitNorms(true);
    WordStream stream = new WordStream();
    Field wordsField = new Field("words", stream, wordsType);
    Field size = new NumericDocValuesField("size", 0);

    InputStream input = Files.newInputStream(pairs);
    if (pairs.toString().endsWith(".gz")) input = new GZIPInputStream(input, 1 << 16);
    try (JsonParser json = new JsonFactory().createParser(input);
        IndexWriter writer = openWriter(directory, IndexWriterConfig.OpenMode.CREATE)) {
      while (json.nextToken() == JsonToken.START_OBJECT) {
        List<Field> document = new ArrayList<>(List.of(wordsField, size));
        for (String key; (key = json.nextFieldName()) != null; ) {
          json.nextToken();
          document.add(new StoredField(key, json.getText()));
          if (!key.equals("utterance")) continue;
          Set<String> words = splitWords(json.getText());
          stream.words = words.iterator();
          size.setLongValue(words.size());
        }
        writer.addDocument(document);
      }
    }
  }

  static void merge(Path directory) throws IOException {
    try (IndexWriter writer = openWriter(directory, IndexWriterConfig.OpenMode.APPEND)) {
      writer.forceMerge(1);
    }
  }

  record Hit(int id, double score) {}

  static final Comparator<Hit> WORST_FIRST =
      Comparator.comparingDouble(Hit::score).thenComparingInt(hit -> -hit.id);

  /** Each word scores 1, so Lucene's score is the overlap; the set's size is a doc value. */
  static final class JaccardCollector extends SimpleCollector {
    final PriorityQueue<Hit> best = new PriorityQueue<>(WORST_FIRST);
    int k, querySize;
    double low, high;
    boolean skips;
    Scorable scorer;
    NumericDocValues sizes;

    @Override
    public ScoreMode scoreMode() {
      return skips ? ScoreMode.TOP_SCORES : ScoreMode.COMPLETE;
    }

    @Override
    protected void doSetNextReader(LeafReaderContext leaf) throws IOException {
      sizes = DocValues.getNumeric(leaf.reader(), "size");
    }

    @Override
    public void setScorer(Scorable scorer) throws IOException {
      this.scorer = scorer;
      if (skips) scorer.setMinCompetitiveScore(getMinOverlap(low, querySize));
    }

    @Override
    public void collect(int id) throws IOException {
      int overlap = Math.round(scorer.score());
      if (overlap < getMinOverlap(low, querySize)) return;
      sizes.advanceExact(id);
      double score = (double) overlap / (querySize + sizes.longValue() - overlap);
      if (score < low || score > high || (best.size() == k && score == low)) return;
      best.add(new Hit(id, score));
      if (best.size() > k) best.poll();
      if (best.size() < k) return;
      low = best.peek().score;
      if (skips) scorer.setMinCompetitiveScore(getMinOverlap(low, querySize));
    }
  }

  static int getMinOverlap(double threshold, int querySize) {
    return Math.max(1, (int) Math.ceil(threshold * querySize - 1e-9));
  }

  /**
   * "match" asks for the minimum overlap through minimum-should-match, "skip" tells the scorer the
   * overlap that the best hits so far require, "both" does both, and "plain" scores every match.
   */
  static PriorityQueue<Hit> search(
      IndexSearcher searcher, String text, String strategy, int k, double low, double high)
      throws IOException {
    Set<String> words = splitWords(text);
    BooleanQuery.Builder query = new BooleanQuery.Builder();
    for (String word : words) {
      Query term = new ConstantScoreQuery(new TermQuery(new Term("words", word)));
      query.add(term, BooleanClause.Occur.SHOULD);
    }
    if (strategy.equals("match") || strategy.equals("both")) {
      query.setMinimumNumberShouldMatch(getMinOverlap(low, words.size()));
    }
    JaccardCollector collector = new JaccardCollector();
    collector.k = k;
    collector.querySize = words.size();
    collector.low = low;
    collector.high = high;
    collector.skips = strategy.equals("skip") || strategy.equals("both");
    searcher.search(query.build(), collector);
    return collector.best;
  }

  static void serve(Path directory) throws IOException {
    BooleanQuery.setMaxClauseCount(1 << 16);
    IndexSearcher searcher = new IndexSearcher(DirectoryReader.open(new MMapDirectory(directory)));
    searcher.setQueryCache(null);
    if (searcher.getIndexReader().leaves().size() != 1) throw new IOException("merge it first");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      String[] request = line.split(" ");
      int k = Integer.parseInt(request[1]);
      double low = Double.parseDouble(request[2]), high = Double.parseDouble(request[3]);
      StringBuilder reply = new StringBuilder();
      for (int remainingCount = Integer.parseInt(request[4]); remainingCount > 0; remainingCount--) {
        var hits = new ArrayList<>(search(searcher, input.readLine(), request[0], k, low, high));
        hits.sort(WORST_FIRST.reversed());
        while (hits.size() < k) hits.add(new Hit(-1, 0));
        for (Hit hit : hits) reply.append(hit.id).append(' ').append(hit.score).append(' ');
      }
      System.out.println(reply);
    }
  }
}
